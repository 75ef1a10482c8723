#pragma once

#include <string>
#include <vector>

#include "runtime/device/kernel_spec.hpp"
#include "runtime/support/embedded.hpp"

namespace deltatune {

/// Everything under kernels/.
EmbeddedFiles kernel_files();

/// The kernel's file and all that it includes, under any condition. The compiler sees nothing else.
std::vector<EmbeddedFile> sources_of(const KernelSpec& kernel, EmbeddedFiles files = kernel_files());

/// Of the names and the text of these files.
std::string source_hash(EmbeddedFiles files);

/// Of the kernel's file and all that it includes. Its constants play no part.
std::string source_hash(const KernelSpec& kernel);

}  // namespace deltatune
