#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace deltatune {

/// A regular file, mapped read-only for as long as any copy of this object lives.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> mapping_;
  std::string_view bytes_;
};

}  // namespace deltatune
