#pragma once

#include <stdexcept>
#include <string>

#define DELTATUNE_API __attribute__((visibility("default")))

namespace deltatune {

/// The values are the command line's exit codes.
enum class ErrorKind {
  bad_input = 2,    ///< An argument or a file is at fault.
  unavailable = 3,  ///< This machine cannot do it: no GPU, no memory, no compiler for the target.
};

/// Every failure of the library. The message names the value at fault and the remedy.
class DELTATUNE_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace deltatune
