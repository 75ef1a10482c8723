#include "runtime/text/added_tokens.hpp"

#include <algorithm>

namespace deltatune::text {

AddedTokens::AddedTokens(std::vector<Token> tokens) : sorted_(std::move(tokens)) {
  std::stable_sort(sorted_.begin(), sorted_.end(),
                   [](const Token& a, const Token& b) { return a.bytes < b.bytes; });
}

// The tokens that agree with the text so far are one range, with the shortest first.
const Token* AddedTokens::match(std::string_view text) const {
  const Token* longest = nullptr;
  auto first = sorted_.begin();
  auto last = sorted_.end();
  for (std::size_t depth = 0; depth < text.size() && first != last; ++depth) {
    const auto order = [&](const Token& token) {
      return token.bytes.compare(depth, 1, text.substr(depth, 1));
    };
    first = std::partition_point(first, last, [&](const Token& token) { return order(token) < 0; });
    last = std::partition_point(first, last, [&](const Token& token) { return order(token) == 0; });
    if (first != last && first->bytes.size() == depth + 1) longest = &*first;
  }
  return longest;
}

void AddedTokens::encode(std::string_view text, std::vector<std::int32_t>& ids,
                         const std::function<void(std::string_view)>& encode_rest) const {
  for (std::size_t at = 0; at < text.size();) {
    if (const Token* token = match(text.substr(at))) {
      encode_rest(text.substr(0, at));
      ids.push_back(token->id);
      text.remove_prefix(at + token->bytes.size());
      at = 0;
    } else {
      ++at;
    }
  }
  encode_rest(text);
}

}  // namespace deltatune::text
