#pragma once

#include <fmt/core.h>

#include <functional>
#include <string>
#include <utility>

#include "deltatune/error.hpp"

namespace deltatune {

template <class... Args>
[[nodiscard]] Error bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::bad_input, fmt::format(format, std::forward<Args>(args)...)};
}

template <class... Args>
[[nodiscard]] Error unavailable(fmt::format_string<Args...> format, Args&&... args) {
  return {ErrorKind::unavailable, fmt::format(format, std::forward<Args>(args)...)};
}

/// Receives what went wrong without stopping the work. The library never prints.
using Warn = std::function<void(const std::string&)>;

}  // namespace deltatune
