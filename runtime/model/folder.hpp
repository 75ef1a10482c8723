#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace deltatune {

/// The files of a model's folder. Symlinks are not resolved: the files of a Hugging Face snapshot lie side by
/// side only as links, and a broken link is a file that cannot be read rather than one that is absent.
class Folder {
 public:
  /// An empty path is the working folder.
  explicit Folder(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const std::set<std::string>& names() const { return names_; }

  /// The file of that name, or else one whose name differs only in letter case, as Windows and macOS allow.
  [[nodiscard]] std::optional<std::filesystem::path> find(const std::string& name) const;

  /// The same for a file that must be there: reading it then says that it is not.
  [[nodiscard]] std::filesystem::path file(const std::string& name) const {
    return find(name).value_or(path_ / name);
  }

 private:
  std::filesystem::path path_;
  std::set<std::string> names_;
};

}  // namespace deltatune
