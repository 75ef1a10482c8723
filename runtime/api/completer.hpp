#pragma once

#include <memory>

#include "runtime/api/running_sequence.hpp"

namespace deltatune {

/// A completion on a sequence, one token at a time. The options' callback is the caller's business.
class Completer {
 public:
  Completer(const RunningSequence& sequence, const CompletionOptions& options);

  [[nodiscard]] bool ended() const { return generator_.stop_reason().has_value(); }

  /// Chooses the next token. Unless the sequence is then given up, `append_drawn` must follow.
  GeneratedToken draw(const RunningSequence& sequence);
  void append_drawn(RunningSequence& sequence) const;

  /// Before the end, its reason is `callback`.
  [[nodiscard]] const Completion& completion() const { return completion_; }

 private:
  std::shared_ptr<const LoadedModel> model_;
  Generator generator_;
  Completion completion_{.stop_reason = StopReason::callback};
  bool drawn_fits_ = false;
};

}  // namespace deltatune
