#include "runtime/jit/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <sstream>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

bool is_loaded(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr && dlclose(handle) == 0;
}

/// The folders that the system searches on behalf of this code, but for those that only ldconfig knows.
std::vector<std::filesystem::path> library_path() {
  Dl_info symbol;
  void* self = nullptr;
  Dl_serinfo sizes;
  if (dladdr1(reinterpret_cast<void*>(&library_path), &symbol, &self, RTLD_DL_LINKMAP) == 0 ||
      dlinfo(self, RTLD_DI_SERINFOSIZE, &sizes) != 0) {
    return {};
  }
  std::vector<Dl_serinfo> room(sizes.dls_size / sizeof(Dl_serinfo) + 1, sizes);
  if (dlinfo(self, RTLD_DI_SERINFO, room.data()) != 0) return {};
  std::vector<std::filesystem::path> folders;
  const Dl_serpath* found = room.front().dls_serpath;
  for (const Dl_serpath& folder : std::span(found, sizes.dls_cnt)) folders.emplace_back(folder.dls_name);
  return folders;
}

std::vector<std::filesystem::path> named_folders() {
  const char* named = std::getenv("DELTATUNE_CUDA_PATH");
  std::istringstream list(named != nullptr ? named : "");
  std::vector<std::filesystem::path> folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

}  // namespace

SharedLibrary::SharedLibrary(void* handle) : handle_(handle, dlclose) {}

std::optional<SharedLibrary> SharedLibrary::open(const std::filesystem::path& path, std::string* reason) {
  if (void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE))
    return SharedLibrary(handle);
  if (reason != nullptr) *reason = dlerror();
  return std::nullopt;
}

void* SharedLibrary::address_of(const char* name) const {
  if (void* address = dlsym(handle_.get(), name)) return address;
  throw unavailable("{} has no {}: it is another library, or older than CUDA 12", path().string(), name);
}

std::filesystem::path SharedLibrary::path() const {
  link_map* entry = nullptr;
  if (dlinfo(handle_.get(), RTLD_DI_LINKMAP, &entry) != 0) return {};
  std::error_code ignored;
  return std::filesystem::weakly_canonical(entry->l_name, ignored);
}

std::vector<std::filesystem::path> toolkit_candidates(std::string_view name, int newest_major) {
  std::vector<std::string> files;
  for (const int major : {13, 12}) {
    if (major <= newest_major) files.push_back(fmt::format("lib{}.so.{}", name, major));
  }
  std::vector<std::filesystem::path> candidates;
  // A second copy beside the app's own would cost memory, and bind to the first one's dependencies.
  for (const std::string& file : files) {
    if (is_loaded(file)) candidates.emplace_back(file);
  }
  // A bare name finds only a loaded copy or the first on the path, and that one may not do.
  std::vector<std::filesystem::path> folders = named_folders();
  folders.insert(folders.end(), {DELTATUNE_CUDA_LIBRARIES, ""});
  std::ranges::move(library_path(), std::back_inserter(folders));
  folders.emplace_back("/usr/local/cuda/lib64");
  for (const std::filesystem::path& folder : folders) {
    for (const std::string& file : files) candidates.push_back(folder / file);
  }
  return candidates;
}

}  // namespace deltatune
