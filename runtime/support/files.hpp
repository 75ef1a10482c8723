#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace deltatune {

/// The whole file, which may be a pipe. More than `max_bytes` is bad input.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

/// Readers see the old file or the whole new one, even if the process dies. Makes missing folders.
void write_atomically(const std::filesystem::path& path, std::span<const std::string_view> pieces);
void write_atomically(const std::filesystem::path& path, std::string_view content);

/// Where profiles live, and where compiled kernels do. Empty if there is no home folder.
std::filesystem::path data_folder();
std::filesystem::path cache_folder();

}  // namespace deltatune
