#pragma once

#include "runtime/ops/catalog.hpp"
#include "runtime/ops/settings.hpp"
#include "tests/simulator/on_device.hpp"
#include "tuner/workloads/operations.hpp"

namespace deltatune {

/// Widths that fill no tile evenly, and grouped heads.
inline ModelShape awkward_shape() {
  return {.hidden = 328,
          .mlp = 456,
          .vocabulary = 1000,
          .max_positions = 1 << 18,
          .layers = {LayerKind::deltanet, LayerKind::attention},
          .query_heads = 6,
          .kv_heads = 2,
          .key_heads = 1,
          .value_heads = 2};
}

/// Tests the choice that its settings describe.
class VariantTest : public OnDevice {
 protected:
  [[nodiscard]] Problem problem(const ModelShape& shape, Operation operation, int tokens, int context = 0,
                                int sequences = 1) const {
    const Key key{operation, padded_rows(tokens), context, {}, sequences};
    return {shape, target(), at_precision({.kv_bits = kv_bits(GetParam().settings)}, shape, key)};
  }

  [[nodiscard]] static Choice choice(const Problem& problem) {
    return with_settings(problem, default_choice(problem), settings());
  }

  /// Only a real card may lack a variant: each simulated one was picked to have it.
  [[nodiscard]] static bool beyond_the_card(const Problem& problem) {
    const Choice wished = choice(problem);
    bool possible = !objection_to(problem, wished);
    for (const Setting& setting : settings()) possible = possible && setting.holds_in(wished);
    EXPECT_TRUE(possible || on_gpu())
        << describe(wished) << ": " << objection_to(problem, wished).value_or("not as set");
    return !possible;
  }

  static void expect_correct(Workload& workload, const Problem& problem) {
    const Outcome outcome = workload.check(choice(problem));
    EXPECT_LE(outcome.error, outcome.tolerance)
        << name_of(problem.key.operation) << " of " << problem.key.tokens << " rows after "
        << problem.key.context;
  }

 private:
  static std::vector<Setting> settings() {
    std::vector<Setting> parsed;
    for (const std::string& text : GetParam().settings) parsed.push_back(parse_setting(text));
    std::erase_if(parsed, [](const Setting& setting) { return setting.knob == kv_bits_knob; });
    return parsed;
  }
};

}  // namespace deltatune
