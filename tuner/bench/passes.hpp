#pragma once

#include "runtime/backend/backend.hpp"
#include "runtime/device/device.hpp"
#include "tuner/measure/outcome.hpp"

namespace deltatune {

constexpr int usual_decode_context = 1024;

/// Decoding goes back to its context after this many steps.
constexpr int decode_steps = 32;

/// Makes stopwatches for passes through one engine, which must outlive them.
struct Passes {
  Device& device;
  Backend& engine;
  int vocabulary;

  [[nodiscard]] Stopwatch prefill(int tokens) const;

  /// One decode step of `count` sequences.
  [[nodiscard]] Stopwatch decode(int context, int count) const;
};

}  // namespace deltatune
