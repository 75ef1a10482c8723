#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace deltatune::text {

/// How many bytes at the start are valid UTF-8.
std::size_t valid_utf8_length(std::string_view bytes);

/// Anything else is bad input.
void check_utf8(std::string_view text);

/// Removes all but a character that more bytes could still finish, and returns it as valid UTF-8, with
/// U+FFFD for each longest run of bytes that began a character but is none.
std::string take_characters(std::string& bytes);

/// `text` must be valid UTF-8.
std::string to_nfc(std::string_view text);

constexpr std::string_view replacement_character = "\xef\xbf\xbd";

}  // namespace deltatune::text
