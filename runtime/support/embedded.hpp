#pragma once

#include <span>
#include <string_view>

namespace deltatune {

/// A text file that the build put into the library; see cmake/embed.cmake.
struct EmbeddedFile {
  std::string_view path;  ///< From the project's root, such as "kernels/arch/warp.cuh".
  std::string_view text;
};

using EmbeddedFiles = std::span<const EmbeddedFile>;

}  // namespace deltatune
