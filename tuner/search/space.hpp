#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace deltatune {

/// A candidate's value for each knob. Only their order matters.
using Point = std::vector<double>;

/// The valid candidates, and the similarity between any two that the surrogate model uses.
class Space {
 public:
  explicit Space(const std::vector<Point>& points);

  /// For a space too large to list as points: `value(candidate, knob)`.
  Space(std::size_t size, std::size_t knobs, const std::function<double(std::size_t, std::size_t)>& value);

  [[nodiscard]] std::size_t size() const { return size_; }

  /// 1 for a candidate and itself. Each knob that differs takes a share off, more if it differs by much.
  [[nodiscard]] float likeness(std::size_t first, std::size_t second) const;

  /// Those that differ in exactly one knob.
  [[nodiscard]] std::vector<std::size_t> neighbours(std::size_t candidate) const;

 private:
  std::size_t size_;
  std::vector<std::vector<float>> likeness_by_distance_;  ///< For each knob that varies.
  std::vector<int> levels_;                               ///< [candidate][knob]: the rank of its value.
};

}  // namespace deltatune
