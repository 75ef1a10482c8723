#pragma once

#include <cstddef>
#include <string_view>

/// Between the fake NVRTC, which builds a kernel as a library for the host, and the fake driver, which runs
/// it.
namespace deltatune::fake {

/// The "machine code" is this, and then the library's path.
constexpr std::string_view host_code_mark = "host:";

/// What that library exports under the name "host_kernel".
struct HostKernel {
  std::size_t parameters;
  const std::size_t* sizes;

  /// Runs thread after thread, so there are no barriers. `shape` is the grid and then the block.
  void (*run)(const unsigned* shape, void** arguments);
};

}  // namespace deltatune::fake
