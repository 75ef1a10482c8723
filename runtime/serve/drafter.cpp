#include "runtime/serve/drafter.hpp"

#include <algorithm>

namespace deltatune {
namespace {

/// The prior counts for so many trials.
constexpr double prior_trials = 2;

/// Old trials fade with each new one, as text changes in kind. They fade slowly without one too, so that a
/// drafter which was given up gets another try.
constexpr double kept_after_a_trial = 0.95;
constexpr double kept_after_a_token = 0.99;

/// In tokens. A longer match is no better a guide.
constexpr std::ptrdiff_t shortest_match = 2, longest_match = 8;

/// Where the tokens after the longest match begin, of the latest if several are as long. 0: there is none.
std::size_t find_continuation(Ids history, Token last) {
  std::size_t continuation = 0;
  std::ptrdiff_t longest = shortest_match - 1;
  const auto end = history.rend();
  for (auto found = std::find(history.rbegin(), end, last); found != end && longest < longest_match;
       found = std::find(found + 1, end, last)) {
    const auto limit = found + std::min(longest_match, end - found);
    const std::ptrdiff_t length = std::mismatch(found + 1, limit, history.rbegin()).first - found;
    if (length <= longest) continue;
    longest = length;
    continuation = end - found;
  }
  return continuation;
}

}  // namespace

void Drafter::hear(Token chosen) {
  const double kept = guesses_.empty() ? kept_after_a_token : kept_after_a_trial;
  hits_ *= kept;
  trials_ *= kept;
  if (guesses_.empty()) return;
  ++trials_;
  if (guesses_.front() != chosen) return guesses_.clear();
  ++hits_;
  guesses_.pop_front();
}

double Drafter::expected_tokens(int drafts) const {
  const double acceptance = (hits_ + prior_ * prior_trials) / (trials_ + prior_trials);
  double tokens = 1;
  for (int i = 0; i < drafts; ++i) tokens = 1 + acceptance * tokens;
  return tokens;
}

Draft LookupDrafter::propose(Ids history, Token last, int most) {
  std::vector<Token> tokens;
  // A match near the end runs on into the draft itself, as a repeating pattern does.
  for (std::size_t at = find_continuation(history, last); at > 0 && std::ssize(tokens) < most; ++at) {
    const Token next = at < history.size()    ? history[at]
                       : at == history.size() ? last
                                              : tokens[at - history.size() - 1];
    tokens.push_back(next);
  }
  expect(tokens);
  return {DrafterKind::lookup, static_cast<int>(tokens.size()), std::move(tokens)};
}

}  // namespace deltatune
