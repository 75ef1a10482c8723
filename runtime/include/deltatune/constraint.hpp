#pragma once

#include <cstddef>
#include <cstdint>

#include "deltatune/error.hpp"
#include "deltatune/sampling.hpp"

namespace deltatune {

/// Says which tokens may come next, as a grammar library's matcher does. It serves one request, and its calls
/// never overlap. A Scheduler makes them on its callback threads, so a slow one delays only its own request.
/// An exception fails the request.
class DELTATUNE_API Constraint {
 public:
  virtual ~Constraint() = default;

  /// Sets bit `t % 32` of `mask[t / 32]` for each token `t` that may come next, and for an end token if the
  /// output may end here. The words start as zeros.
  virtual void fill_mask(std::uint32_t* mask, std::size_t words) = 0;

  /// Hears of each chosen token before the next mask is asked for.
  virtual void accept(Token token) = 0;
};

}  // namespace deltatune
