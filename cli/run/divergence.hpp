// Compares two models' predictions of one text, for `score --against`.
#pragma once

#include "cli/run/score.hpp"
#include "cli/run/windows.hpp"

namespace deltatune {

/// A value for each token of the prompt. The first has NaN, as nothing predicts it.
struct Divergence {
  std::vector<float> scores, reference_scores;
  std::vector<float> kl;    ///< KL(reference || model), in nats.
  int top1_agreements = 0;  ///< Tokens before which both models have the same favourite.
};

/// Only one of the two models is loaded at a time, as a card seldom holds both. `model` is the request's own,
/// of which the caller keeps no copy.
Divergence measure_divergence(const ScoreRequest& request, Model model, const Prompt& prompt,
                              const std::vector<Window>& windows);

}  // namespace deltatune
