#pragma once

#include "deltatune/sampling.hpp"

namespace deltatune {

/// Values out of range are bad input, and so is a Decoding that leaves no token to draw.
void check_decoding(const Decoding& decoding, int token_count);

}  // namespace deltatune
