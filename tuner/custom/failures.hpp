#pragma once

#include <optional>
#include <string>
#include <vector>

#include "deltatune/kernel_tuning.hpp"

namespace deltatune::custom {

/// The kernel as it was described cannot be tuned, whichever candidate is tried.
class Untunable : public Error {
 public:
  explicit Untunable(const std::string& message) : Error(ErrorKind::bad_input, message) {}
};

/// Where this many in a row fail, and none has passed, the rest are not tried.
constexpr std::size_t most_failures = 100;

/// One message for candidates that were all rejected: the commonest reason, and its first case.
Untunable explain_failures(const std::string& kernel, const std::vector<Measurement>& failures);

}  // namespace deltatune::custom
