#include "tuner/worker/journal.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <sstream>

#include "runtime/profile/profile.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/hash.hpp"
#include "tuner/worker/wire.hpp"

namespace deltatune {
namespace {

std::string header_line() { return fmt::format("{{\"format_version\":{}}}\n", journal_format_version); }

bool are_times(const Samples& samples) {
  return !samples.empty() && std::ranges::all_of(samples, [](double ms) { return ms > 0; });
}

}  // namespace

std::string id_of(const Trial& trial, const std::string& conditions) {
  return hash_of(encode(trial.task, Message::array({trial.subject, trial.entrants, conditions})));
}

Journal::Journal(std::filesystem::path file, const std::function<void()>& on_wait) : path_(std::move(file)) {
  lock(on_wait);
  // Opening the file again would drop the lock on closing it.
  if (std::fseek(stream_.get(), 0, SEEK_SET) != 0) {
    throw unavailable("cannot read {}: {}", path_.string(), std::strerror(errno));
  }
  std::string text;
  std::array<char, 4096> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), stream_.get())) {
    text.append(block.data(), count);
  }
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) load(line);
  if (text.empty()) append(header_line());
  if (!text.empty() && !text.ends_with('\n')) append("\n");
}

Journal::~Journal() {
  std::error_code harmless;
  if (stream_ && records_.empty()) std::filesystem::remove(path_, harmless);
}

// Unlike flock's, this lock is not inherited, so a worker that is slow to die does not hold it.
void Journal::lock(const std::function<void()>& on_wait) {
  std::error_code reported_below;
  std::filesystem::create_directories(path_.parent_path(), reported_below);
  struct stat status {};
  do {  // The process before us may have removed or replaced the file while we waited.
    stream_.reset(std::fopen(path_.c_str(), "a+be"));
    if (!stream_) throw bad_input("cannot write {}: {}", path_.string(), std::strerror(errno));
    const int descriptor = fileno(stream_.get());
    if (lockf(descriptor, F_TLOCK, 0) != 0 && (errno == EAGAIN || errno == EACCES)) {
      on_wait();
      while (lockf(descriptor, F_LOCK, 0) != 0 && errno == EINTR) continue;
    }
  } while (fstat(fileno(stream_.get()), &status) == 0 && status.st_nlink == 0);
}

void Journal::load(const std::string& line) {
  try {
    const Message record = Message::parse(line);
    if (const int version = record.value("format_version", 0); version > journal_format_version) {
      throw NewerFormat(path_.string(), version, journal_format_version);
    }
    const auto report = record.at("report").get<Report>();
    if (record.at("report").at("fault") != name_of(report.fault)) return;
    if (!std::ranges::all_of(report.samples, are_times)) return;
    records_[record.at("id").get<std::string>()] = {record.at("topic").get<std::string>(), line, report};
  } catch (const Message::exception&) {
    return;  // The header, or a line that was cut off: that trial is simply run again.
  }
}

void Journal::append(const std::string& text) {
  if (std::fputs(text.c_str(), stream_.get()) < 0 || std::fflush(stream_.get()) != 0) {
    throw unavailable("cannot write {}: {}", path_.string(), std::strerror(errno));
  }
}

std::optional<Report> Journal::find(const std::string& id) const {
  const auto record = records_.find(id);
  return record == records_.end() ? std::nullopt : std::optional(record->second.report);
}

void Journal::record(const std::string& topic, const std::string& id, const Report& report) {
  const std::string line = Message{{"id", id}, {"topic", topic}, {"report", report}}.dump();
  append(line + '\n');
  records_[id] = {topic, line, report};
}

void Journal::close(const std::set<std::string>& finished_topics) {
  std::erase_if(records_, [&](const auto& record) { return finished_topics.contains(record.second.topic); });
  if (records_.empty()) {
    std::filesystem::remove(path_);
  } else {
    std::string text = header_line();
    for (const auto& [id, record] : records_) text += record.line + '\n';
    write_atomically(path_, text);
  }
  stream_ = nullptr;
}

}  // namespace deltatune
