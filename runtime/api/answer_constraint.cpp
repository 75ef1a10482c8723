#include "runtime/api/answer_constraint.hpp"

#include <algorithm>
#include <utility>

#include "runtime/chat/piece.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

class AnswerConstraint final : public Constraint {
 public:
  AnswerConstraint(std::shared_ptr<Constraint> answer, Token think_end, std::vector<Token> end_tokens)
      : answer_(std::move(answer)), think_end_(think_end), end_tokens_(std::move(end_tokens)) {}

  void fill_mask(std::uint32_t* mask, std::size_t words) override {
    if (!is_reasoning_) return answer_->fill_mask(mask, words);
    std::fill_n(mask, words, ~0U);
    for (const Token token : end_tokens_) {
      if (std::cmp_less(token / 32, words)) mask[token / 32] &= ~(1U << token % 32);
    }
  }

  void accept(Token token) override {
    if (!is_reasoning_) return answer_->accept(token);
    is_reasoning_ = token != think_end_;
  }

 private:
  std::shared_ptr<Constraint> answer_;
  Token think_end_;
  std::vector<Token> end_tokens_;
  bool is_reasoning_ = true;
};

}  // namespace

std::shared_ptr<Constraint> after_reasoning(std::shared_ptr<Constraint> answer, const Vocabulary& vocab) {
  const std::optional<Token> end = vocab.tokenizer ? vocab.tokenizer->find(chat::think_end) : std::nullopt;
  if (!end) {
    throw bad_input("the model has no token {} at which a constraint could begin; turn thinking off",
                    chat::think_end);
  }
  return std::make_shared<AnswerConstraint>(std::move(answer), *end, vocab.end_tokens);
}

}  // namespace deltatune
