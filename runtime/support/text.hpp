#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace deltatune {

/// Turns a text file's bytes into UTF-8 without a BOM, as they arrive. UTF-16 with a BOM, as PowerShell
/// writes it, is converted.
class TextDecoder {
 public:
  explicit TextDecoder(std::string origin) : origin_(std::move(origin)) {}

  std::string push(std::string bytes, bool is_last);

 private:
  std::string origin_;
  std::string unread_;  ///< The start of a BOM or of a character.
  bool at_start_ = true;
  std::shared_ptr<void> from_utf16_;
};

/// A whole file, through a TextDecoder.
std::string read_text(const std::filesystem::path& path, std::size_t max_bytes);

/// A clone made without Git LFS holds small pointers in place of large files.
void refuse_lfs_pointer(std::string_view content, std::string_view origin);

/// Of ASCII letters, whatever the locale.
std::string lower_case(std::string_view text);

/// Text from a file, made fit for a message: short, and with escapes for all but printable ASCII.
std::string excerpt(std::string_view text, std::size_t max_length = 100);

}  // namespace deltatune
