#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace deltatune {

/// How much more memory this process's control groups allow it, as in a container. Their page cache counts as
/// free. None if they set no limit.
std::optional<std::size_t> room_in_cgroups(const std::filesystem::path& root = "/");

}  // namespace deltatune
