#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace deltatune {

/// All that a draw's random number depends on.
struct Ticket {
  std::uint64_t seed = 0;
  int position = 0;
};

/// In [0, 1). The standard fixes the engine and its seeding, though not its distributions.
double uniform_draw(Ticket ticket);

/// The same numbers, many times as fast.
std::vector<double> uniform_draws(std::span<const Ticket> tickets);

}  // namespace deltatune
