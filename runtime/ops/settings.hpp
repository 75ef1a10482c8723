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
  [[nodiscard]] bool holds_in(const Choice& choice) const;
};

Setting parse_setting(const std::string& text);

/// This setting picks no variant: it limits how far any choice may quantize its activations.
constexpr std::string_view activation_bits_knob = "activation_bits";

/// 8 or 16, by the last such setting. Without one it is 8 only on sm_61, where nothing else is fast.
int activation_bits(const Target& target, const std::vector<std::string>& settings);

/// For the commands that take no other setting.
void require_only_activation_bits(const std::vector<std::string>& settings);

/// The choice with the settings' variant, if that can run here, and those of their knobs that it has.
/// The result may still meet an objection.
Choice with_settings(const Problem& problem, Choice choice, const std::vector<Setting>& settings);

}  // namespace deltatune
