#include "runtime/model/folder.hpp"

#include "runtime/support/text.hpp"

namespace deltatune {

namespace fs = std::filesystem;

Folder::Folder(const fs::path& path) : path_(path.empty() ? "." : path) {
  std::error_code ignored;  // A folder that cannot be listed may still give its files by name.
  for (fs::directory_iterator entry(path_, ignored), end; entry != end; entry.increment(ignored)) {
    names_.insert(entry->path().filename());
  }
}

std::optional<fs::path> Folder::find(const std::string& name) const {
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(path_ / name, ignored))) return path_ / name;
  for (const std::string& other : names_) {
    if (lower_case(other) == lower_case(name)) return path_ / other;
  }
  return std::nullopt;
}

}  // namespace deltatune
