#pragma once

#include <string_view>
#include <vector>

namespace deltatune::custom {

/// Of an identifier or a number.
bool is_in_word(char letter);

/// C++ as words, quoted strings and single marks, without its comments. They refer to the text.
std::vector<std::string_view> tokens_of(std::string_view text);

}  // namespace deltatune::custom
