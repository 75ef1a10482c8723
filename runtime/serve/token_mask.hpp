#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "deltatune/constraint.hpp"
#include "runtime/serve/deliverable.hpp"

namespace deltatune {

/// A constraint's mask for the next token. One thread computes it, and another uses it once it is ready.
class TokenMask final : public Deliverable {
 public:
  TokenMask(std::shared_ptr<Constraint> constraint, int token_count, std::function<void()> on_ready = {});

  /// Passes on the token that was chosen, if any, and fills the mask.
  void deliver() override;

  [[nodiscard]] bool is_ready() const { return is_ready_; }

  /// Of a mask that is ready. Throws what the constraint threw.
  [[nodiscard]] std::span<const std::uint32_t> words() const;

  /// Makes the next `deliver` due.
  void advance(Token chosen);

 private:
  std::shared_ptr<Constraint> constraint_;
  std::function<void()> on_ready_;
  std::vector<std::uint32_t> words_;
  std::optional<Token> chosen_;
  std::exception_ptr failure_;
  std::atomic<bool> is_ready_ = false;
};

}  // namespace deltatune
