#pragma once

#include <string>

#include "deltatune/error.hpp"

namespace deltatune {

/// The message of the Error that `action` throws, provided that it is of this kind.
template <class Action>
std::string failure_of(ErrorKind kind, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind() == kind ? error.what() : "an error of the other kind";
  }
  return "no error";
}

}  // namespace deltatune
