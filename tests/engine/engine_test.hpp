#pragma once

#include <algorithm>
#include <span>

#include "runtime/engine/engine.hpp"
#include "tests/emulator/on_device.hpp"
#include "tests/reference/expected.hpp"

namespace deltatune {

using Ids = std::vector<std::int32_t>;

inline void append_in_slices(SequenceState& sequence, std::span<const std::int32_t> ids, std::size_t slice) {
  for (std::size_t first = 0; first < ids.size(); first += slice)
    sequence.append(ids.subspan(first, std::min(slice, ids.size() - first)));
}

class EngineTest : public OnDevice {
 protected:
  [[nodiscard]] double tolerance() const { return target().half_type() == DataType::bf16 ? 0.025 : 0.005; }

  [[nodiscard]] std::unique_ptr<Backend> engine(const Checkpoint& checkpoint,
                                                const EngineOptions& options = {}) const {
    return make_engine(device(), upload_weights(device(), checkpoint),
                       Plan(checkpoint.shape, target(), {}, GetParam().settings), options);
  }
};

}  // namespace deltatune
