#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "tuner/measure/trial.hpp"
#include "tuner/worker/worker.hpp"

namespace deltatune {

constexpr int journal_format_version = 1;

/// A trial's id in the journal. `conditions` is whatever else its report depends on.
std::string id_of(const Trial& trial, const std::string& conditions);

/// Every report so far, one a line, so that a tune that was stopped replays them and goes on from there.
/// One process has the file at a time. It is removed when it is left with no reports.
class Journal {
 public:
  /// If another process has the file, this calls `on_wait` and waits, and at `give_up` throws OutOfTime.
  Journal(std::filesystem::path file, const std::function<void()>& on_wait,
          Clock::time_point give_up = Clock::time_point::max());
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  [[nodiscard]] std::size_t size() const { return records_.size(); }
  [[nodiscard]] std::optional<Report> find(const std::string& id) const;
  void record(const std::string& topic, const std::string& id, const Report& report);

  /// Forgets the reports on some topics. The file loses them when it is closed.
  void drop(const std::function<bool(const std::string& topic)>& is_outdated);

  /// Drops the reports on these topics and lets the file go. Nothing may be recorded after it.
  void close(const std::set<std::string>& finished_topics);

 private:
  struct Record {
    std::string topic, line;
    Report report;
  };
  struct Close {
    void operator()(std::FILE* stream) const { std::fclose(stream); }
  };

  void lock(const std::function<void()>& on_wait, Clock::time_point give_up);
  bool load(const std::string& line);
  void append(const std::string& text);

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, Close> stream_;
  std::map<std::string, Record> records_;
};

}  // namespace deltatune
