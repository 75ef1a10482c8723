#include "tuner/worker/journal.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <sstream>
#include <thread>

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

/// On a file system without locks, this is always false.
bool is_held_by_another(int descriptor) {
  return lockf(descriptor, F_TLOCK, 0) != 0 && (errno == EAGAIN || errno == EACCES);
}

}  // namespace

std::string id_of(const Trial& trial, const std::string& conditions) {
  Message trial_configs = Message::array();
  for (const TrialConfig& trial_config : trial.trial_configs)
    trial_configs.push_back(Message::parse(trial_config));
  const Message subject = Message::parse(trial.subject.description);
  return hash_of(encode(trial.task, Message::array({subject, trial_configs, conditions})));
}

Journal::Journal(std::filesystem::path file, const std::function<void()>& on_wait, Clock::time_point give_up)
    : path_(std::move(file)) {
  lock(on_wait, give_up);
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
  bool is_journal = false;
  for (std::string line; std::getline(lines, line);) is_journal |= load(line);
  if (const std::string header = header_line(); header.starts_with(text)) {
    append(header.substr(text.size()));
  } else if (!is_journal) {
    throw bad_input("{} is in the place of the tuner's journal, and is not one; move it away",
                    path_.string());
  } else if (!text.ends_with('\n')) {
    append("\n");
  }
}

Journal::~Journal() {
  std::error_code harmless;
  if (stream_ && records_.empty()) std::filesystem::remove(path_, harmless);
}

// Unlike flock's, this lock is not inherited, so a worker that is slow to die does not hold it.
void Journal::lock(const std::function<void()>& on_wait, Clock::time_point give_up) {
  std::error_code reported_below;
  std::filesystem::create_directories(path_.parent_path(), reported_below);
  struct stat status {};
  do {  // The process before us may have removed or replaced the file while we waited.
    stream_.reset(std::fopen(path_.c_str(), "a+be"));
    if (!stream_) throw bad_input("cannot write {}: {}", path_.string(), std::strerror(errno));
    const int descriptor = fileno(stream_.get());
    if (is_held_by_another(descriptor)) on_wait();
    while (is_held_by_another(descriptor)) {
      if (Clock::now() >= give_up) throw OutOfTime();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  } while (fstat(fileno(stream_.get()), &status) == 0 && status.st_nlink == 0);
}

/// False for a line that is neither the header nor a report. If it was cut off, its trial is run again.
bool Journal::load(const std::string& line) {
  if (line + '\n' == header_line()) return true;
  try {
    const Message record = Message::parse(line);
    if (const int version = record.value("format_version", 0); version > journal_format_version) {
      throw NewerFormat(path_.string(), version, journal_format_version);
    }
    const auto report = record.at("report").get<Report>();
    if (record.at("report").at("fault") != name_of(report.fault)) return true;
    if (!std::ranges::all_of(report.samples, are_times)) return true;
    records_[record.at("id").get<std::string>()] = {record.at("topic").get<std::string>(), line, report};
    return true;
  } catch (const Message::exception&) {
    return false;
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

void Journal::drop(const std::function<bool(const std::string&)>& is_outdated) {
  std::erase_if(records_, [&](const auto& record) { return is_outdated(record.second.topic); });
}

void Journal::close(const std::set<std::string>& finished_topics) {
  drop([&](const std::string& topic) { return finished_topics.contains(topic); });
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
