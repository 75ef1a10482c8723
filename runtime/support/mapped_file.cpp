#include "runtime/support/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "runtime/support/errors.hpp"

namespace deltatune {

MappedFile::MappedFile(const std::filesystem::path& path) {
  const auto failure = [&] {
    const int cause = errno;
    return Error(cause == ENOMEM ? ErrorKind::unavailable : ErrorKind::bad_input,
                 fmt::format("cannot read {}: {}", path.string(), std::generic_category().message(cause)));
  };
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // Or a pipe would block.
  if (file < 0) throw failure();
  const std::unique_ptr<const int, void (*)(const int*)> closer(&file, [](const int* fd) { close(*fd); });

  struct stat status {};
  if (fstat(file, &status) != 0) throw failure();
  if (!S_ISREG(status.st_mode)) throw bad_input("cannot read {}: it is not a regular file", path.string());
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return;

  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) throw failure();
  mapping_.reset(start, [size](void* mapping) { munmap(mapping, size); });
  bytes_ = {static_cast<const char*>(start), size};
}

void release_mapped_pages(std::span<const std::byte> bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* first = const_cast<std::byte*>(bytes.data());
  std::size_t size = bytes.size();
  if (std::align(page, page, first, size) != nullptr) madvise(first, size / page * page, MADV_DONTNEED);
}

}  // namespace deltatune
