#pragma once

#include <dirent.h>
#include <sys/file.h>

#include <cerrno>
#include <filesystem>
#include <memory>

namespace deltatune {

struct CloseFolder {
  void operator()(DIR* folder) const { closedir(folder); }
};
using FolderLock = std::unique_ptr<DIR, CloseFolder>;

/// Each writer replaces the file, so writers lock its folder instead. Where that cannot be locked, as on some
/// network mounts, writing is still atomic and the last writer wins.
inline FolderLock lock_folder_of(const std::filesystem::path& file) {
  std::error_code ignored;  // Writing will fail too, and say why.
  const std::filesystem::path path =
      std::filesystem::weakly_canonical(std::filesystem::absolute(file), ignored).parent_path();
  std::filesystem::create_directories(path, ignored);
  FolderLock folder(opendir(path.c_str()));
  while (folder && flock(dirfd(folder.get()), LOCK_EX) != 0 && errno == EINTR) continue;
  return folder;
}

}  // namespace deltatune
