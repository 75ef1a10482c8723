#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "deltatune/kernel_tuning.hpp"

namespace deltatune::custom {

std::size_t size_of(Element element);

/// The expected contents of an array. It does not own the values.
class Expectation {
 public:
  Expectation(Element element, std::string_view values, const std::optional<Tolerance>& tolerance);

  /// Throws Rejected, naming the first value that is off. NaN is right only where it is expected.
  void enforce(std::string_view result, const std::string& name) const;

 private:
  Element element_;
  std::string_view values_;
  Tolerance tolerance_;
};

/// For an array with no right answer: throws Rejected if it has a NaN where `before`, if any, had none.
void refuse_new_nan(Element element, std::string_view result, std::string_view before,
                    const std::string& name);

}  // namespace deltatune::custom
