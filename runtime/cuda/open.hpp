#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/device/host_memory.hpp"
#include "runtime/support/embedded.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

struct DeviceOptions {
  int index = 0;
  std::optional<int> arch;       ///< Run this older generation's kernels, with its limits, through PTX.
  std::filesystem::path bundle;  ///< Made by `deltatune build`. Empty: none.
  Warn warn;                     ///< May be empty. It is kept for as long as the device.
  EmbeddedFiles sources;         ///< Empty: the library's own kernels.
  std::size_t memory_limit = HostMemory::unlimited;  ///< The card reports no more memory than this.
};

/// Where there is no driver or no such card, the error is ErrorKind::unavailable.
std::unique_ptr<Device> open_cuda_device(const DeviceOptions& options);

/// The cards in index order, without `cublas`. For one that is too old `target.sm` is 0, and for one that no
/// NVRTC covers `compiler` is empty; `explain` is told of these, and why there are no cards if there are
/// none. This makes no context, but it does start the driver, which a child process can then use only after
/// an exec.
std::vector<DeviceInfo> list_devices(const Warn& explain = {});

/// As a user gives it, where 0 is no limit.
inline std::size_t memory_limit_of(int mib) {
  return mib > 0 ? static_cast<std::size_t>(mib) << 20 : HostMemory::unlimited;
}

}  // namespace deltatune
