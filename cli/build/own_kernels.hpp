#pragma once

#include <filesystem>
#include <set>
#include <vector>

#include "cli/build/build.hpp"

namespace deltatune::custom {

struct KernelBundleRequest {
  std::filesystem::path profile, out;
  std::set<int> generations;
  bool may_skip = false;  ///< A generation that a kernel cannot run on is then only warned of.
};

/// Adds to the bundle all that loading can choose from a profile of users' kernels, and that profile.
std::vector<BuiltKernel> bundle_kernels(const KernelBundleRequest& request, const Warn& warn);

}  // namespace deltatune::custom
