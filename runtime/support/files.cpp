#include "runtime/support/files.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <system_error>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

std::string last_error() { return std::generic_category().message(errno); }

bool write_durably(const fs::path& path, std::span<const std::string_view> pieces) {
  const File file(std::fopen(path.c_str(), "wbxe"));
  if (!file) return false;
  for (const std::string_view piece : pieces) {
    if (!piece.empty() && std::fwrite(piece.data(), piece.size(), 1, file.get()) != 1) return false;
  }
  return std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0;
}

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
  std::error_code ignored;  // Whatever fails here fails again below, where it is reported.
  if (fs::is_other(fs::status(path, ignored))) {
    throw bad_input("cannot write {}: it is not a regular file", path.string());
  }
  const fs::path target = fs::is_symlink(path, ignored) ? fs::weakly_canonical(path, ignored) : path;
  fs::create_directories(target.parent_path(), ignored);
  const fs::path draft = fmt::format("{}.{:08x}.part", target.string(), std::random_device()());
  if (write_durably(draft, pieces) && std::rename(draft.c_str(), target.c_str()) == 0) return;

  const ErrorKind kind = errno == ENOSPC || errno == EDQUOT ? ErrorKind::unavailable : ErrorKind::bad_input;
  const std::string message = fmt::format("cannot write {}: {}", path.string(), last_error());
  fs::remove(draft, ignored);
  throw Error(kind, message);
}

void write_atomically(const fs::path& path, std::string_view content) {
  write_atomically(path, std::span(&content, 1));
}

fs::path data_folder() { return xdg_folder("XDG_DATA_HOME", ".local/share"); }
fs::path cache_folder() { return xdg_folder("XDG_CACHE_HOME", ".cache"); }

}  // namespace deltatune
