#include "runtime/text/bpe.hpp"

#include <functional>
#include <queue>
#include <string>
#include <utility>

#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::text {
namespace {

constexpr std::int32_t none = -1;

std::uint64_t pair_of(std::uint32_t high, std::uint32_t low) { return std::uint64_t{high} << 32 | low; }

// One of a word's tokens so far, kept at the place of its first byte.
struct Symbol {
  std::int32_t id, previous, next;
};

}  // namespace

Bpe::Bpe(const Definition& definition, std::string_view origin)
    : ids_(definition.vocabulary.size()),
      merges_(definition.merges.size()),
      whole_words_first_(definition.whole_words_first) {
  for (const Token& token : definition.vocabulary) {
    ids_.set(token.bytes, token.id);
    if (token.bytes.size() == 1) byte_ids_[static_cast<unsigned char>(token.bytes[0])] = token.id;
  }
  for (std::uint32_t rank = 0; rank < definition.merges.size(); ++rank) {
    const auto id_of = [&](const std::string& bytes) {
      if (const auto id = find(bytes)) return *id;
      throw bad_input("{}: merge {} needs the token \"{}\", which the vocabulary lacks; get the file again",
                      origin, rank, excerpt(bytes));
    };
    const auto& [left, right] = definition.merges[rank];
    merges_.set(pair_of(id_of(left), id_of(right)), {rank, id_of(left + right)});
  }
}

// Merges are made by rank, and then from left to right. One that an earlier merge has invalidated stays in
// the queue, and is skipped when popped.
void Bpe::encode(std::string_view word, std::vector<std::int32_t>& ids) const {
  if (const auto whole = whole_words_first_ ? find(word) : std::nullopt) return ids.push_back(*whole);

  const auto size = static_cast<std::int32_t>(word.size());
  std::vector<Symbol> symbols(size);
  for (std::int32_t at = 0; at < size; ++at) {
    const auto byte = static_cast<unsigned char>(word[at]);
    if (!byte_ids_[byte])
      throw bad_input("the tokenizer has no token for the byte {:#04x} in \"{}\"", byte, excerpt(word));
    symbols[at] = {*byte_ids_[byte], at - 1, at + 1 < size ? at + 1 : none};
  }
  const auto merge_at = [&](std::int32_t at) {
    return at == none || symbols[at].next == none
               ? std::nullopt
               : merges_.find(pair_of(symbols[at].id, symbols[symbols[at].next].id));
  };
  std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> queue;
  const auto offer = [&](std::int32_t at) {
    if (const auto merge = merge_at(at)) queue.push(pair_of(merge->rank, at));
  };
  for (std::int32_t at = 0; at < size; ++at) offer(at);

  while (!queue.empty()) {
    const std::uint64_t turn = queue.top();
    queue.pop();
    const auto at = static_cast<std::int32_t>(turn);
    const auto merge = merge_at(at);
    if (!merge || pair_of(merge->rank, at) != turn) continue;
    Symbol& symbol = symbols[at];
    symbol.id = merge->result;
    symbol.next = std::exchange(symbols[symbol.next].next, none);
    if (symbol.next != none) symbols[symbol.next].previous = at;
    offer(symbol.previous);
    offer(at);
  }
  for (std::int32_t at = size > 0 ? 0 : none; at != none; at = symbols[at].next)
    ids.push_back(symbols[at].id);
}

}  // namespace deltatune::text
