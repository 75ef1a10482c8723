#include "runtime/serve/token_mask.hpp"

#include <algorithm>
#include <utility>

namespace deltatune {

TokenMask::TokenMask(std::shared_ptr<Constraint> constraint, int token_count, std::function<void()> on_ready)
    : constraint_(std::move(constraint)), on_ready_(std::move(on_ready)), words_((token_count + 31) / 32) {}

void TokenMask::deliver() {
  try {
    if (chosen_) constraint_->accept(*chosen_);
    std::ranges::fill(words_, 0);
    constraint_->fill_mask(words_.data(), words_.size());
  } catch (...) {
    failure_ = std::current_exception();
  }
  is_ready_ = true;
  if (on_ready_) on_ready_();
}

std::span<const std::uint32_t> TokenMask::words() const {
  if (failure_) std::rethrow_exception(failure_);
  return words_;
}

void TokenMask::advance(Token chosen) {
  chosen_ = chosen;
  is_ready_ = false;
}

}  // namespace deltatune
