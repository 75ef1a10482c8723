// The templates run in Python, so its ways with text are part of the format.
#pragma once

#include <string_view>

namespace deltatune::chat {

/// As str's methods of these names, whose white space is Unicode's.
std::string_view lstrip(std::string_view text);
std::string_view rstrip(std::string_view text);
inline std::string_view strip(std::string_view text) { return lstrip(rstrip(text)); }

}  // namespace deltatune::chat
