#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/api/loaded_model.hpp"

namespace deltatune {

/// What stands behind a Sequence.
struct RunningSequence {
  static RunningSequence& of(Sequence& sequence) { return *sequence.running_; }
  static const RunningSequence& of(const Sequence& sequence) { return *sequence.running_; }

  /// Both refuse a sequence that has failed, and the second also one that is empty.
  [[nodiscard]] SequenceState& intact_state() const;
  [[nodiscard]] SequenceState& state_with_output() const;

  void check_appendable(Ids ids) const;
  void check_capacity(int wanted) const;

  /// If `work` throws anything but OutOfMemory, nobody knows how far it got.
  void change(const std::function<void()>& work);

  void append(Ids ids);
  void remember(Ids ids) { tokens.insert(tokens.end(), ids.begin(), ids.end()); }

  std::shared_ptr<const LoadedModel> model;
  std::unique_ptr<SequenceState> state;
  int capacity = 0;
  std::vector<Token> tokens;  ///< For the repetition penalty. Those of a version 1 state are missing.
  bool intact = true;         ///< False once a change has failed partway.
  std::uint64_t version = 0;  ///< Unique to each change of any sequence.
  Buffer dense_kv;            ///< The copy that `view` shows.
};

}  // namespace deltatune
