#pragma once

#include <optional>

namespace deltatune {

/// What kernels are compiled as, and for.
struct Architecture {
  int generation = 0;  ///< One of `known_generations`; the kernels see it as DT_SM.
  int card = generation;
  bool through_ptx = false;  ///< The driver JIT-compiles PTX, as it must for an older generation.

  /// With architecture-specific instructions, as in sm_100a. Hopper always gets them.
  bool specific = false;
};

/// The known generation whose kernels are safe on a card of this SM, or 0 if it is too old for any.
int generation_of(int sm);

/// For a card's own generation, or for the older one that the user asked for.
Architecture architecture_for(int card, std::optional<int> requested = {});

}  // namespace deltatune
