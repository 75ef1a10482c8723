#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace deltatune::text {

/// A vocabulary spells each byte as one visible character: a space is "Ġ". Empty if `spelling` has a
/// character that stands for no byte.
std::optional<std::string> bytes_spelled_by(std::string_view spelling);

}  // namespace deltatune::text
