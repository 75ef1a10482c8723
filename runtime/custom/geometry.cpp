#include "runtime/custom/geometry.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/device/target.hpp"
#include "runtime/jit/architecture.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::custom {
namespace {

constexpr int largest_int = std::numeric_limits<int>::max();

// The same in every generation.
constexpr Extent largest_block{1024, 1024, 64}, largest_grid{largest_int, 65535, 65535};
constexpr int most_block_threads = 1024, most_cluster_blocks = 16;

std::int64_t whole(double value) { return std::abs(value) < 1e18 ? static_cast<std::int64_t>(value) : -1; }

bool lies_within(const Extent& extent, const Extent& limit) {
  return std::min({extent.x, extent.y, extent.z}) >= 1 && extent.x <= limit.x && extent.y <= limit.y &&
         extent.z <= limit.z;
}

std::string spelled(const Extent& extent) { return fmt::format("{}x{}x{}", extent.x, extent.y, extent.z); }

/// Registers are allocated per thread in multiples of 8, and per warp from one of an SM's four partitions.
int threads_with(int registers) {
  constexpr int warp = 32, quarters = 4, registers_in_a_quarter = 16384;
  const int registers_of_a_warp = warp * std::max((registers + 7) / 8 * 8, 8);
  return registers_in_a_quarter / registers_of_a_warp * quarters * warp;
}

std::optional<std::string> obstacle_to_cluster(const Launch& launch, int sm) {
  const Extent &grid = launch.grid, &cluster = launch.cluster;
  if (!lies_within(cluster, largest_grid) || volume_of(cluster) > most_cluster_blocks)
    return fmt::format("a cluster may have 1 to {} blocks, not {}", most_cluster_blocks, spelled(cluster));
  if (volume_of(cluster) > 1 && sm < 90) return "clusters need sm_90 or later";
  if (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0)
    return fmt::format("a grid of {} is not whole clusters of {}", spelled(grid), spelled(cluster));
  return std::nullopt;
}

}  // namespace

Geometry::Geometry(const Launch& launch, const std::vector<std::string>& size_names, const Config& knobs)
    : fixed_{launch.grid, launch.shared_bytes} {
  if (launch.grid_formulas.size() > 3)
    throw bad_input("a grid has three dimensions, and was given {} formulas", launch.grid_formulas.size());
  const auto parse = [&](const std::string& text) { return parse_formula(text, size_names, knobs); };
  for (const std::string& text : launch.grid_formulas) grid_.push_back(parse(text));
  for (const std::string& text : launch.conditions) conditions_.push_back(parse(text));
  if (!launch.shared_formula.empty()) shared_bytes_ = parse(launch.shared_formula);
}

bool Geometry::allows(SizeView size) const {
  return std::ranges::all_of(conditions_, [&](const Formula& holds) { return std::abs(holds(size)) > 0; });
}

Footprint Geometry::at(SizeView size) const {
  const auto blocks = [&](std::size_t axis) { return axis < grid_.size() ? whole(grid_[axis](size)) : 1; };
  return {follows_size() ? Extent{blocks(0), blocks(1), blocks(2)} : fixed_.grid,
          shared_bytes_ ? whole(shared_bytes_(size)) : fixed_.shared_bytes};
}

int volume_of(const Extent& extent) {
  const double volume =
      static_cast<double>(extent.x) * static_cast<double>(extent.y) * static_cast<double>(extent.z);
  return static_cast<int>(std::clamp<double>(volume, -largest_int, largest_int));
}

std::optional<std::string> obstacle_to(const Launch& launch, const Binary& binary, int sm) {
  const int threads = volume_of(launch.block), shared_limit = target_for(generation_of(sm)).shared_bytes;
  if (launch.shared_bytes < 0 || launch.shared_bytes > shared_limit - binary.static_shared_bytes())
    return fmt::format("a block may have {} bytes of shared memory", shared_limit);
  if (!lies_within(launch.block, largest_block) || threads > most_block_threads) {
    return fmt::format("a block may have 1 to {} threads, within {}, not {}", most_block_threads,
                       spelled(largest_block), spelled(launch.block));
  }
  if (const auto bound = binary.most_threads(); bound && threads > *bound)
    return fmt::format("its __launch_bounds__ allow {} threads, not {}", *bound, threads);
  if (const int most = threads_with(binary.registers()); threads > most)
    return fmt::format("with {} registers a block may have {} threads, not {}", binary.registers(), most,
                       threads);
  if (!lies_within(launch.grid, largest_grid))
    return fmt::format("a grid must lie within {}, not {}", spelled(largest_grid), spelled(launch.grid));
  return obstacle_to_cluster(launch, sm);
}

}  // namespace deltatune::custom
