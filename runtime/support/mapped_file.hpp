#pragma once

#include <filesystem>
#include <memory>
#include <span>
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

/// Takes the whole pages among these bytes of a MappedFile out of the process's memory. Reading them again
/// brings them back.
void release_mapped_pages(std::span<const std::byte> bytes);

}  // namespace deltatune
