// What a program can include that NVRTC does not bring itself.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/support/embedded.hpp"

namespace deltatune {

/// The folders of CUDA's headers, those that came with this NVRTC library first.
std::vector<std::filesystem::path> cuda_header_folders(const std::filesystem::path& nvrtc);

/// Changes when a file in them does: a hash of their names, sizes and times.
std::string stamp_of(const std::vector<std::filesystem::path>& folders);

/// Stand-ins for the headers that kernels written for nvcc commonly include.
EmbeddedFiles c_headers();

}  // namespace deltatune
