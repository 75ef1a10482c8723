#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "deltatune/kernel.hpp"

namespace deltatune::custom {

/// Whether an array of one element type may be passed for a pointer to the other.
bool suits(Element array, Element pointee);

/// A kernel's parameters. The compiler works them out, and leaves them in a variable on the card.
class Signature {
 public:
  static constexpr const char* variable = "deltatune_parameters";

  /// What goes before the user's macros, and what goes after the source.
  static std::string prologue();
  static std::string epilogue(const std::string& kernel);

  explicit Signature(std::vector<std::uint32_t> variable_contents = {0});

  /// With no values.
  [[nodiscard]] const std::vector<Parameter>& parameters() const { return parameters_; }
  [[nodiscard]] std::optional<std::string> objection_to(const std::vector<Parameter>& arguments) const;
  [[nodiscard]] bool points_to_const(std::size_t index) const;

 private:
  std::vector<std::uint32_t> codes_;
  std::vector<Parameter> parameters_;
};

}  // namespace deltatune::custom
