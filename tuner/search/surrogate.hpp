#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "tuner/search/space.hpp"

namespace deltatune {

/// A Gaussian process with Space::likeness for its covariance. It models minus the logarithm of a candidate's
/// rank, so the scale of times plays no part, and the order of the fast counts for more than that of the
/// slow.
class Surrogate {
 public:
  explicit Surrogate(const Space& space) : space_(&space) {}

  /// Adds a candidate to those that the model predicts.
  void consider(std::size_t candidate);
  void dismiss(std::size_t candidate) { forecasts_.erase(candidate); }

  /// A failure's time is infinite.
  void observe(std::size_t candidate, double time);
  [[nodiscard]] std::size_t observations() const { return observed_.size(); }

  /// The candidate with the largest expected improvement. None while all observations are alike.
  [[nodiscard]] std::optional<std::size_t> most_promising() const;

 private:
  /// With L the Cholesky factor of the observations' covariance, and k a candidate's covariance with them.
  struct Forecast {
    std::vector<float> solved;  ///< L^-1 k, which grows by one element with each observation.
    double variance = 1;
  };

  struct Observation {
    std::size_t candidate;
    double time;
    std::vector<float> row;  ///< Of L, up to the diagonal.
    double diagonal;
  };

  void catch_up(std::size_t candidate, Forecast& forecast) const;
  [[nodiscard]] std::vector<float> scores() const;

  /// L^-1 values
  [[nodiscard]] std::vector<float> solve(std::vector<float> values) const;

  const Space* space_;
  std::vector<Observation> observed_;
  std::map<std::size_t, Forecast> forecasts_;
};

}  // namespace deltatune
