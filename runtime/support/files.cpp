#include "runtime/support/files.hpp"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "runtime/support/destination.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::string last_error() { return std::generic_category().message(errno); }

fs::path xdg_folder(const char* variable, const char* under_home) {
  if (const char* base = std::getenv(variable); base != nullptr && *base != '\0') {
    return fs::path(base) / "deltatune";
  }
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? fs::path(home) / under_home / "deltatune" : fs::path();
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw bad_input("cannot read {}: {}", path.string(), last_error());
  const auto check_size = [&](std::uintmax_t size) {
    if (size > max_bytes)
      throw bad_input("{} is larger than the limit of {} bytes", path.string(), max_bytes);
  };
  std::string content;
  std::error_code unknown;
  if (const std::uintmax_t size = fs::file_size(path, unknown); !unknown) {
    check_size(size);
    content.reserve(size);
  }
  std::array<char, 1 << 16> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    check_size(content.size() + count);
    content.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) throw bad_input("cannot read {}: {}", path.string(), last_error());
  return content;
}

void write_atomically(const fs::path& path, std::span<const std::string_view> pieces) {
  Destination(path).write(pieces);
}

void write_atomically(const fs::path& path, std::string_view content) {
  write_atomically(path, std::span(&content, 1));
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code ends_the_list;
  for (fs::directory_iterator item(folder, ends_the_list), end; item != end; item.increment(ends_the_list)) {
    files.push_back(item->path());
  }
  std::ranges::sort(files);
  return files;
}

bool has_extension(const fs::path& path, const char* extension) {
  return strcasecmp(path.extension().c_str(), extension) == 0;
}

fs::path data_folder() { return xdg_folder("XDG_DATA_HOME", ".local/share"); }
fs::path cache_folder() { return xdg_folder("XDG_CACHE_HOME", ".cache"); }

}  // namespace deltatune
