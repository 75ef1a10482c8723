#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "tuner/search/space.hpp"

namespace deltatune {

/// A space in which every candidate has been evaluated. Those that failed have no time.
struct MeasuredSpace {
  Space space;
  std::vector<std::optional<double>> times;
};

/// Reads Kernel Tuner's cache format.
MeasuredSpace read_measured_space(const std::filesystem::path& file);

/// The tuner's search, and two baseline strategies to compare it with.
enum class Strategy { tuner, random, hill_climbing };

/// How many different candidates the strategy evaluates until one is within 5% of the best.
int evaluations_to_near_best(const MeasuredSpace& measured, std::uint64_t seed,
                             Strategy strategy = Strategy::tuner);

}  // namespace deltatune
