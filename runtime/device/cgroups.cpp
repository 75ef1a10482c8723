#include "runtime/device/cgroups.hpp"

#include <algorithm>
#include <fstream>
#include <string>

namespace deltatune {
namespace {

/// The names in one version of the interface.
struct CgroupFiles {
  const char *controller, *limit, *usage, *statistics_prefix;
};

constexpr CgroupFiles cgroup_v1{"memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"};
constexpr CgroupFiles cgroup_v2{"", "memory.max", "memory.current", ""};

std::optional<std::size_t> room_in_group(const std::filesystem::path& group, const CgroupFiles& files) {
  std::size_t limit = 0, used = 0;
  if (!(std::ifstream(group / files.limit) >> limit)) return std::nullopt;  // It may also say "max".
  std::ifstream(group / files.usage) >> used;
  std::ifstream statistics(group / "memory.stat");
  const std::string prefix = files.statistics_prefix;
  std::size_t bytes = 0;
  for (std::string name; statistics >> name >> bytes;) {
    if (name == prefix + "active_file" || name == prefix + "inactive_file") used -= std::min(used, bytes);
  }
  return limit - std::min(limit, used);
}

}  // namespace

std::optional<std::size_t> room_in_cgroups(const std::filesystem::path& root) {
  std::optional<std::size_t> least;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controller, path; std::getline(groups, id, ':') &&
                                         std::getline(groups, controller, ':') &&
                                         std::getline(groups, path);) {
    const CgroupFiles& files = controller.empty() ? cgroup_v2 : cgroup_v1;
    if (controller != files.controller) continue;
    // The groups above it limit it too, and a container may see its own group as the topmost.
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const auto room = room_in_group(root / "sys/fs/cgroup" / controller / group, files))
        least = std::min(least.value_or(*room), *room);
      if (group.empty()) break;
    }
  }
  return least;
}

}  // namespace deltatune
