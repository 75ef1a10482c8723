// What a program can include that NVRTC does not bring itself.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/support/embedded.hpp"

namespace deltatune {

/// The folders of CUDA's headers, those that came with this NVRTC library first.
std::vector<std::filesystem::path> cuda_header_folders(const std::filesystem::path& nvrtc);

/// Stand-ins for the C headers that kernels written for nvcc commonly include.
EmbeddedFiles c_headers();

}  // namespace deltatune
