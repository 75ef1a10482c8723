#include "runtime/support/destination.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>

#include "runtime/support/errors.hpp"
#include "runtime/support/temporary_file.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

constexpr int max_links = 40;  // As in Linux, which reports a longer chain.

template <class Work>
void writing(const fs::path& name, const Work& work) try {
  work();
} catch (const std::system_error& error) {
  const int cause = error.code().value();
  const bool is_the_machine = cause == ENOSPC || cause == EDQUOT || cause == EFBIG || cause == EIO;
  throw Error(is_the_machine ? ErrorKind::unavailable : ErrorKind::bad_input,
              fmt::format("cannot write {}: {}", name.string(), error.code().message()));
}

bool is_same_file(const fs::path& first, const fs::path& second) {
  std::error_code missing;
  return fs::equivalent(first, second, missing);
}

bool names_descriptor(const fs::path& path) { return is_same_file(path.parent_path(), "/proc/self/fd"); }

/// Unlike `canonical`, it follows a link to a file that is yet to be made, and stops at a descriptor.
fs::path follow_links(const fs::path& name) {
  std::error_code reported_later;
  fs::path path = fs::absolute(name, reported_later);
  for (int i = 0; i < max_links && fs::is_symlink(path, reported_later) && !names_descriptor(path); ++i) {
    path = path.parent_path() / fs::read_symlink(path, reported_later);
  }
  return path;
}

std::optional<int> descriptor_for(const fs::path& target) {
  if (names_descriptor(target)) return std::atoi(target.filename().c_str());
  // Replacing the file that the shell sends our output to would lose that output.
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
    if (is_same_file(target, fmt::format("/proc/self/fd/{}", number))) return number;
  }
  return std::nullopt;
}

bool would_replace(const fs::path& output, const fs::path& other) {
  std::error_code missing;
  if (fs::exists(output, missing)) return fs::is_regular_file(output, missing) && is_same_file(output, other);
  return fs::weakly_canonical(follow_links(output), missing) ==
         fs::weakly_canonical(follow_links(other), missing);
}

}  // namespace

Destination::Destination(fs::path name)
    : name_(std::move(name)), target_(follow_links(name_)), descriptor_(descriptor_for(target_)) {
  writing(name_, [&] { inspect(); });
}

void Destination::inspect() {
  const fs::file_status status = fs::status(target_);
  if (fs::is_directory(status) || !target_.has_filename()) {
    throw bad_input("cannot write {}: that names a folder; name a file in it", name_.string());
  }
  if (descriptor_) {
    if (fs::exists(status) && (or_throw(fcntl(*descriptor_, F_GETFL)) & O_ACCMODE) != O_RDONLY) return;
    throw bad_input("cannot write {}: it is not open for writing", name_.string());
  }
  if (!fs::exists(status)) return;
  is_special_ = fs::is_fifo(status) || fs::is_character_file(status);
  if (!is_special_ && !fs::is_regular_file(status)) {
    throw bad_input("cannot write {}: it is not a regular file", name_.string());
  }
  or_throw(access(target_.c_str(), W_OK));  // Renaming would not ask.
}

void Destination::try_out() const {
  if (is_stream()) return;
  writing(name_, [&] {
    fs::path first_to_make = target_;
    while (!fs::exists(first_to_make.parent_path())) first_to_make = first_to_make.parent_path();
    TemporaryFile(first_to_make, S_IRUSR | S_IWUSR).append("\n");
  });
}

void Destination::write(std::span<const std::string_view> pieces, Readers readers) const {
  writing(name_, [&] {
    if (is_stream()) {
      const Descriptor stream(or_throw(descriptor_ ? fcntl(*descriptor_, F_DUPFD_CLOEXEC, 0)
                                                   : open(target_.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC)));
      for (const std::string_view piece : pieces) stream.write(piece);
      return;
    }
    fs::create_directories(target_.parent_path());
    remove_abandoned_files(target_.parent_path());
    TemporaryFile temporary(target_, readers == Readers::owner ? S_IRUSR | S_IWUSR : DEFFILEMODE);
    for (const std::string_view piece : pieces) temporary.append(piece);
    temporary.publish();
  });
}

void check_outputs(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
  std::vector<fs::path> files;
  for (const fs::path& output : outputs) {
    if (output.empty()) continue;
    for (const fs::path& input : inputs) {
      if (input.empty() || !would_replace(output, input)) continue;
      throw bad_input("writing {} would overwrite the input {}; give the output a name of its own",
                      output.string(), input.string());
    }
    const Destination destination(output);
    destination.try_out();
    if (destination.is_stream()) continue;
    for (const fs::path& file : files) {
      if (!would_replace(output, file)) continue;
      throw bad_input("two outputs would go to {}; give each a name of its own", output.string());
    }
    files.push_back(output);
  }
}

}  // namespace deltatune
