#include "runtime/support/temporary_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <random>
#include <tuple>

#include "runtime/support/files.hpp"

namespace deltatune {

TemporaryFile::TemporaryFile(std::filesystem::path target, mode_t new_mode) : target_(std::move(target)) {
  struct stat old {};
  if (stat(target_.c_str(), &old) != 0) {
    create(new_mode);
    return;
  }
  create(S_IRUSR | S_IWUSR);
  // Only root may give a file away, and some file systems have neither owners nor modes.
  std::ignore = fchown(file_.number(), -1, old.st_gid);
  std::ignore = fchown(file_.number(), old.st_uid, -1);
  fchmod(file_.number(), old.st_mode & ACCESSPERMS);
}

TemporaryFile::~TemporaryFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

void TemporaryFile::create(mode_t mode) {
  struct stat status {};
  do {  // Until it is locked, another process may take it for abandoned.
    path_ = target_.parent_path() / fmt::format("deltatune-{:08x}.part", std::random_device()());
    file_ = Descriptor(or_throw(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)));
    while (flock(file_.number(), LOCK_EX) != 0 && errno == EINTR) continue;
  } while (stat(path_.c_str(), &status) != 0 && errno == ENOENT);
}

void TemporaryFile::publish() {
  or_throw(fsync(file_.number()));
  or_throw(rename(path_.c_str(), target_.c_str()));
  path_.clear();
}

void remove_abandoned_files(const std::filesystem::path& folder) {
  for (const std::filesystem::path& path : files_in(folder)) {
    if (fnmatch("deltatune-????????.part", path.filename().c_str(), 0) != 0) continue;
    const Descriptor file(open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (flock(file.number(), LOCK_EX | LOCK_NB) == 0) unlink(path.c_str());
  }
}

}  // namespace deltatune
