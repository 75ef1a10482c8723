#include "cli/run/line_reader.hpp"

#include <fcntl.h>

#include <memory>
#include <utility>

#include "runtime/support/descriptor.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/text/unicode.hpp"

namespace deltatune {
namespace {

Error unreadable(const std::string& name) {
  return bad_input("cannot read {}: {}", name, std::generic_category().message(errno));
}

std::string read_some(int descriptor, const std::string& name) {
  std::string bytes(1 << 16, '\0');
  ssize_t count = 0;
  while ((count = read(descriptor, bytes.data(), bytes.size())) < 0) {
    if (errno != EINTR) throw unreadable(name);
  }
  bytes.resize(count);
  return bytes;
}

}  // namespace

ByteSource bytes_of_file(const std::string& file, std::size_t max_bytes) {
  const auto opened = std::make_shared<Descriptor>(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (opened->number() < 0) throw unreadable(file);
  return [opened, file, max_bytes, total = std::size_t{0}]() mutable {
    std::string bytes = read_some(opened->number(), file);
    total += bytes.size();
    if (total > max_bytes) throw bad_input("{} is larger than the limit of {} bytes", file, max_bytes);
    return bytes;
  };
}

ByteSource bytes_of_standard_input() {
  return [] { return read_some(STDIN_FILENO, "standard input"); };
}

LineReader::LineReader(ByteSource source, const std::string& origin)
    : source_(std::move(source)), origin_(origin), decoder_(origin) {}

std::string LineReader::place() const { return fmt::format("{}: line {}", origin_, number_); }

bool LineReader::fill() {
  while (taken_ == buffer_.size() && source_) {
    ByteSource source = std::exchange(source_, nullptr);  // A failure here ends the input.
    std::string bytes = source();
    const bool is_last = bytes.empty();
    buffer_ = decoder_.push(std::move(bytes), is_last);
    taken_ = 0;
    if (!is_last) source_ = std::move(source);
  }
  return taken_ < buffer_.size();
}

std::optional<std::string> LineReader::next() {
  std::string line;
  while (!line.ends_with('\n') && fill()) {
    const char letter = buffer_[taken_++];
    if (std::exchange(after_cr_, letter == '\r') && letter == '\n') continue;
    const bool ends_line = letter == '\r' || letter == '\n';
    if (in_long_line_) {
      in_long_line_ = !ends_line;
      continue;
    }
    if (line.empty()) ++number_;
    in_long_line_ = !ends_line && line.size() == max_prompt_bytes;
    if (in_long_line_)
      throw bad_input("{}: it is larger than the limit of {} bytes", place(), max_prompt_bytes);
    line += ends_line ? '\n' : letter;
  }
  if (line.empty()) return {};
  if (line.find('\0') != std::string::npos)
    throw bad_input("{}: it has a zero byte, as UTF-16 without a byte-order mark does; save it as UTF-8",
                    place());
  try {
    text::check_utf8(line);
  } catch (const Error& error) {
    throw bad_input("{}: {}", place(), error.what());
  }
  return line;
}

std::string read_prompt_file(const std::string& file) {
  LineReader lines(bytes_of_file(file, max_prompt_bytes), file);
  std::string text;
  while (const auto line = lines.next()) text += *line;
  return text;
}

}  // namespace deltatune
