#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>

#include "runtime/jit/binary.hpp"

namespace deltatune {

/// In bytes: what DELTATUNE_CACHE_MIB says, or 1 GiB.
std::uintmax_t kernel_cache_limit();

/// Compiled kernels on disk, named TARGET/FILE. Any number of threads and processes may share the folder: an
/// entry appears whole or not at all, and all who write one write the same, so no lock is needed.
class KernelCache {
 public:
  /// With no folder, it keeps nothing.
  KernelCache(std::filesystem::path folder, std::uintmax_t limit)
      : folder_(std::move(folder)), limit_(limit) {}

  [[nodiscard]] std::optional<Binary> find(const std::filesystem::path& name) const;

  /// Past the limit, the entries that were used least recently go.
  void add(const std::filesystem::path& name, const Binary& binary);

 private:
  std::filesystem::path folder_;
  std::uintmax_t limit_;
  std::mutex trimming_;
  std::uintmax_t room_ = 0;  ///< What may be added before the folder is measured again.
};

}  // namespace deltatune
