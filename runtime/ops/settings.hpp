#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/ops/problem.hpp"

namespace deltatune {

/// A user's override of one knob, or of the variant.
struct Setting {
  std::string text;                    ///< As typed.
  std::optional<Operation> operation;  ///< None: every operation that it fits.
  std::string variant;                 ///< Empty if a knob is set.
  std::string knob;
  int value = 0;

  [[nodiscard]] bool concerns(Operation other) const { return !operation || *operation == other; }
  [[nodiscard]] bool is_precision() const;
  [[nodiscard]] bool holds_in(const Choice& choice) const;
};

Setting parse_setting(const std::string& text);

/// These two pick no variant: they give the Precision.
constexpr std::string_view activation_bits_knob = "activation_bits";
constexpr std::string_view kv_bits_knob = "kv_bits";

/// Each is 8 or 16, by its last setting. Without one, activations take 8 bits only on sm_61, where nothing
/// else is fast, and against FP8 weights on FP8 tensor cores, as such checkpoints ask.
Precision precision_of(const Target& target, const std::vector<std::string>& settings);

/// For the CPU, which follows this setting and does not read the others.
bool sets_kv_bits(const std::string& setting);
int kv_bits(const std::vector<std::string>& settings);

/// For the commands that take no other setting.
void require_only_precision(const std::vector<std::string>& settings);

/// The choice with the settings' variant, if that can run here, and those of their knobs that it has.
/// The result may still meet an objection.
Choice with_settings(const Problem& problem, Choice choice, const std::vector<Setting>& settings);

}  // namespace deltatune
