#pragma once

#include <algorithm>
#include <span>

#include "runtime/engine/engine.hpp"
#include "runtime/support/errors.hpp"
#include "tests/reference/expected.hpp"
#include "tests/simulator/on_device.hpp"

namespace deltatune {

using IdList = std::vector<std::int32_t>;

/// More than any expected case has.
constexpr std::size_t all_tokens = 2000;

inline IdList prompt(std::size_t length, int seed = 1) {
  IdList ids(length);
  for (std::size_t i = 0; i < length; ++i)
    ids[i] = static_cast<std::int32_t>((i * i * 31 + i * 7 + 1) * seed % 500);
  return ids;
}

/// Unlike the tiny model: odd widths, grouped heads, an untied head, and DeltaNet last.
inline ModelShape other_shape() {
  return {.hidden = 136,
          .mlp = 200,
          .vocabulary = 501,
          .max_positions = 1 << 18,
          .tied_head = false,
          .layers = {LayerKind::attention, LayerKind::deltanet},
          .query_heads = 3,
          .kv_heads = 1,
          .key_heads = 1,
          .value_heads = 2};
}

inline void append_in_slices(SequenceState& sequence, std::span<const std::int32_t> ids, std::size_t slice) {
  for (std::size_t first = 0; first < ids.size(); first += slice)
    sequence.append(ids.subspan(first, std::min(slice, ids.size() - first)));
}

class EngineTest : public OnDevice {
 protected:
  [[nodiscard]] double tolerance() const {
    if (kv_bits(GetParam().settings) == 8) return 0.03;
    return target().half_type() == DataType::bf16 ? 0.025 : 0.005;
  }

  /// Only a card before Hopper may lack a variant: each simulated one was picked to have it.
  void skip_if_beyond_the_card(const ModelShape& shape) const {
    try {
      Plan(shape, target(), {}, GetParam().settings);
    } catch (const Error& error) {
      if (on_gpu() && !target().has_wgmma()) GTEST_SKIP() << error.what();
      throw;
    }
  }

  [[nodiscard]] std::unique_ptr<Backend> engine(const Checkpoint& checkpoint,
                                                const EngineOptions& options = {}) const {
    return make_engine(device(), upload_weights(device(), checkpoint),
                       Plan(checkpoint.shape, target(), {}, GetParam().settings), options);
  }
};

}  // namespace deltatune
