#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace deltatune {

/// The whole file, which may be a pipe. More than `max_bytes` is bad input.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

/// Readers see the old file or the whole new one, even if the process dies. Makes missing folders, follows
/// links and keeps the file's mode. A pipe, a terminal or /dev/stdout is added to instead.
void write_atomically(const std::filesystem::path& path, std::span<const std::string_view> pieces);
void write_atomically(const std::filesystem::path& path, std::string_view content);

/// Files and folders alike, by name. None if `folder` cannot be listed.
std::vector<std::filesystem::path> files_in(const std::filesystem::path& folder);

/// In either letter case. `extension` begins with its dot.
bool has_extension(const std::filesystem::path& path, const char* extension);

/// Where profiles live, and where compiled kernels do. Empty if there is no home folder.
std::filesystem::path data_folder();
std::filesystem::path cache_folder();

}  // namespace deltatune
