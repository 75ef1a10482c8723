#pragma once

#include "runtime/engine/engine.hpp"

namespace deltatune {

constexpr int usual_decode_context = 1024;

/// With its MTP block, if it has one and the card has room for that too.
Checkpoint open_for_timing(const Device& device, const Plan& plan, const std::string& model);

/// Sequences that hold a context, to time decode steps and rounds on. The engine must outlive them.
class DecodeBatch {
 public:
  /// Decoding goes back to the context after this many steps.
  static constexpr int steps = 32;

  static constexpr int capacity_for(int context) { return context + steps; }

  DecodeBatch(Device& device, Backend& engine, int context, int sequences);

  /// In milliseconds. With a depth it is a whole round, of which one token is kept.
  double time_step(DrafterKind drafter = {}, int depth = 0);

 private:
  Device& device_;
  Backend& engine_;
  std::vector<std::unique_ptr<SequenceState>> sequences_;
  Snapshot context_;
  std::vector<Token> ids_;  ///< Varied, as equal tokens would go to the same experts.
};

}  // namespace deltatune
