// A launch at any size, and what a generation can launch.
#pragma once

#include <optional>

#include "runtime/custom/formula.hpp"
#include "runtime/jit/binary.hpp"

namespace deltatune::custom {

/// What changes in a launch with the size of the problem.
struct Footprint {
  Extent grid;
  std::int64_t shared_bytes = 0;
};

/// A launch with its formulas parsed.
class Geometry {
 public:
  Geometry(const Launch& launch, const std::vector<std::string>& size_names, const Config& knobs);

  /// Whether the grid has a formula. If not, it is only known to be right at the size that it was made for.
  [[nodiscard]] bool follows_size() const { return !grid_.empty(); }
  [[nodiscard]] bool allows(SizeView size) const;

  /// A formula with no finite result gives -1.
  [[nodiscard]] Footprint at(SizeView size) const;

 private:
  Footprint fixed_;
  std::vector<Formula> grid_, conditions_;
  Formula shared_bytes_;
};

/// It saturates at the limits of an int.
int volume_of(const Extent& extent);

/// Why no card of this SM could launch the code with this geometry.
std::optional<std::string> obstacle_to(const Launch& launch, const Binary& binary, int sm);

}  // namespace deltatune::custom
