#include "runtime/custom/tokens.hpp"

#include <algorithm>

namespace deltatune::custom {

bool is_in_word(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  const auto past = [&](std::size_t place, std::size_t length) {
    return place == std::string_view::npos ? text.size() : place + length;
  };
  while (!text.empty()) {
    std::size_t length = 1;
    if (text.starts_with("//")) {
      length = past(text.find('\n'), 1);
    } else if (text.starts_with("/*")) {
      length = past(text.find("*/", 2), 2);
    } else if (std::string_view(" \t\n\f\v\\").find(text.front()) == std::string_view::npos) {
      if (text.front() == '"') length = past(text.find_first_of("\"\n", 1), 1);
      if (is_in_word(text.front())) length = std::ranges::find_if_not(text, is_in_word) - text.begin();
      tokens.push_back(text.substr(0, length));
    }
    text.remove_prefix(length);
  }
  return tokens;
}

}  // namespace deltatune::custom
