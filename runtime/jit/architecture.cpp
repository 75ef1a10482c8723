#include "runtime/jit/architecture.hpp"

#include <algorithm>

#include "runtime/device/target.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

int generation_of(int sm) {
  int nearest = 0;
  for (const int generation : known_generations) {
    // Hopper's kernels are sm_90a, which no later card runs.
    if (generation == sm || (generation < sm && generation != 90)) nearest = generation;
  }
  return nearest;
}

Architecture architecture_for(int card, std::optional<int> requested) {
  const int own = generation_of(card);
  if (own == 0) {
    throw unavailable("this card is sm_{}, and the kernels need sm_{} (Pascal) or later; use the CPU instead",
                      card, known_generations.front());
  }
  if (!requested || *requested == own) return {own, card};
  if (std::count(known_generations.begin(), known_generations.end(), *requested) == 0) {
    throw bad_input("sm_{0} is not a known generation; this card's is sm_{1}", *requested, own);
  }
  if (*requested > card) {
    throw unavailable("an sm_{} card cannot run the kernels of sm_{}; choose sm_{} or older", card,
                      *requested, own);
  }
  if (*requested == 90) {
    throw unavailable("the kernels of sm_90 run only on Hopper, and this card is sm_{}; choose sm_89", card);
  }
  return {*requested, card, true};
}

}  // namespace deltatune
