#include "runtime/jit/cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <vector>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/temporary_file.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

struct CachedFile {
  fs::path path;
  fs::file_time_type last_used;
  std::uintmax_t size = 0;
};

/// Only what a compiler put there, whatever else the folder holds.
std::vector<CachedFile> cached_files(const fs::path& folder) {
  std::vector<CachedFile> files;
  for (const fs::path& target : files_in(folder)) {
    const std::string name = target.filename();
    if (!name.starts_with("sm_") && !name.starts_with("compute_")) continue;
    remove_abandoned_files(target);
    for (const fs::path& path : files_in(target)) {
      if (path.extension() != ".cubin" && path.extension() != ".ptx") continue;
      std::error_code gone;
      const CachedFile file{path, fs::last_write_time(path, gone), fs::file_size(path, gone)};
      if (!gone) files.push_back(file);
    }
  }
  return files;
}

/// Gives the bytes that are left free.
std::uintmax_t trim(const fs::path& folder, std::uintmax_t limit) {
  std::vector<CachedFile> files = cached_files(folder);
  std::ranges::sort(files, std::greater(), &CachedFile::last_used);
  auto file = files.begin();
  for (; file != files.end() && file->size <= limit; ++file) limit -= file->size;
  std::error_code ignored;
  for (; file != files.end(); ++file) fs::remove(file->path, ignored);
  return limit;
}

}  // namespace

std::uintmax_t kernel_cache_limit() {
  std::uint32_t mebibytes = 1024;
  if (const char* given = std::getenv("DELTATUNE_CACHE_MIB"); given != nullptr && *given != '\0') {
    const std::string_view text = given;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), mebibytes);
    if (error != std::errc() || end != text.end()) {
      throw bad_input("DELTATUNE_CACHE_MIB is {}; give a whole number of MiB, such as 1024", text);
    }
  }
  return std::uintmax_t{mebibytes} << 20;
}

std::optional<Binary> KernelCache::find(const fs::path& name) const {
  if (folder_.empty()) return std::nullopt;
  std::optional<Binary> binary = read_binary(folder_ / name);
  // The modification time marks the last use, as few file systems keep access times.
  if (binary) utimensat(AT_FDCWD, (folder_ / name).c_str(), nullptr, 0);
  return binary;
}

void KernelCache::add(const fs::path& name, const Binary& binary) {
  if (folder_.empty()) return;
  write_binary(folder_ / name, binary);
  std::error_code gone;
  const std::uintmax_t size = fs::file_size(folder_ / name, gone);
  const std::lock_guard lock(trimming_);
  room_ = size <= room_ ? room_ - size : trim(folder_, limit_);
}

}  // namespace deltatune
