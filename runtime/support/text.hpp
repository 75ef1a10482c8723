#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace deltatune {

/// A text file as UTF-8 without a BOM. UTF-16 with a BOM, as PowerShell writes it, is converted.
std::string read_text(const std::filesystem::path& path, std::size_t max_bytes);

/// A clone made without Git LFS holds small pointers in place of large files.
void refuse_lfs_pointer(std::string_view content, std::string_view origin);

/// Of ASCII letters, whatever the locale.
std::string lower_case(std::string_view text);

/// Text from a file, made fit for a message: short, and with escapes for all but printable ASCII.
std::string excerpt(std::string_view text, std::size_t max_length = 100);

}  // namespace deltatune
