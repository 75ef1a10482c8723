#pragma once

#include <span>

#include "deltatune/sequence.hpp"

namespace deltatune {

/// Values out of range are bad input.
void check_sampling(const Sampling& sampling);

/// Draws from finite logits at a temperature above 0. The same arguments give the same token.
Token sample(std::span<const float> logits, const Sampling& sampling, int position);

}  // namespace deltatune
