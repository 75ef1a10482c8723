#pragma once

#include "tuner/measure/outcome.hpp"
#include "tuner/workloads/decode_batch.hpp"

namespace deltatune {

/// Makes stopwatches for passes through one engine, which must outlive them.
struct Passes {
  Device& device;
  Backend& engine;
  int vocabulary;

  [[nodiscard]] Stopwatch prefill(int tokens) const;

  /// One decode step of `count` sequences, or one round if the MTP block drafts.
  [[nodiscard]] Stopwatch decode(int context, int count, int mtp_drafts = 0) const;
};

}  // namespace deltatune
