#pragma once

#include <filesystem>

#include "runtime/device/kernel_spec.hpp"

namespace deltatune::simulator {

/// Builds a kernel's own source for the CPU, with the CPU versions in twins/ in place of kernels/arch/, and
/// gives the shared library. Results are kept in the tests' cache.
std::filesystem::path compile_for_host(const KernelSpec& kernel, int sm);

}  // namespace deltatune::simulator
