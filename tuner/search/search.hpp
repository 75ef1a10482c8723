#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <vector>

#include "tuner/search/space.hpp"
#include "tuner/search/surrogate.hpp"

namespace deltatune {

/// Bayesian optimisation: picks the candidate with the largest expected improvement, judging by the results
/// of similar ones. It offers each candidate at most once, and in the end offers them all.
class Search {
 public:
  /// `in_step`: each pick uses all earlier results. `ahead`: picks are made some steps early, so that there
  /// is time to compile them.
  enum class Pace { in_step, ahead };

  /// Begins with `starts`, in that order. `space` must outlive the search.
  Search(const Space& space, const std::vector<std::size_t>& starts, std::uint64_t seed,
         Pace pace = Pace::in_step);

  [[nodiscard]] std::optional<std::size_t> next();

  /// Up to `limit` of the candidates that are picked and will be offered next.
  [[nodiscard]] std::vector<std::size_t> upcoming(std::size_t limit) const;

  /// No time means that it failed. A candidate that is never reported teaches the search nothing.
  void report(std::size_t candidate, std::optional<double> time);

 private:
  struct Result {
    std::size_t candidate;
    double time;
  };

  std::optional<std::size_t> choose();
  std::optional<std::size_t> any_fresh();
  void consider(std::size_t candidate);
  void consider_neighbours(std::size_t candidate);
  void rebuild_surrogate();

  const Space& space_;
  std::size_t lead_;
  std::deque<std::size_t> starts_, chosen_;
  std::vector<std::size_t> shuffled_;
  std::vector<bool> offered_;
  std::vector<Result> results_;  ///< Fastest first.
  std::mt19937_64 random_;
  Surrogate surrogate_;
};

}  // namespace deltatune
