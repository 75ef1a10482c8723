#pragma once

#include <cstdint>
#include <optional>

#include "deltatune/sampling.hpp"

namespace deltatune {

/// Those values of a Decoding that a checkpoint, a command line or a request names.
struct DecodingOptions {
  [[nodiscard]] bool names_a_cut() const { return top_k || top_p || min_p; }

  /// A cut without a temperature asks for sampling.
  [[nodiscard]] Decoding over(Decoding defaults) const {
    Sampling& sampling = defaults.sampling;
    sampling.temperature =
        temperature.value_or(sampling.temperature == 0 && names_a_cut() ? 1 : sampling.temperature);
    sampling.top_k = top_k.value_or(sampling.top_k);
    sampling.top_p = top_p.value_or(sampling.top_p);
    sampling.seed = seed.value_or(sampling.seed);
    defaults.min_p = min_p.value_or(defaults.min_p);
    defaults.repetition_penalty = repetition_penalty.value_or(defaults.repetition_penalty);
    defaults.presence_penalty = presence_penalty.value_or(defaults.presence_penalty);
    defaults.frequency_penalty = frequency_penalty.value_or(defaults.frequency_penalty);
    return defaults;
  }

  std::optional<float> temperature, top_p, min_p, repetition_penalty, presence_penalty, frequency_penalty;
  std::optional<int> top_k;
  std::optional<std::uint64_t> seed;
};

}  // namespace deltatune
