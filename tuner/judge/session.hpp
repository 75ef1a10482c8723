#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tuner/judge/evidence.hpp"
#include "tuner/worker/journal.hpp"

namespace deltatune {

using Progress = std::function<void(const std::string&)>;

struct SessionOptions {
  std::optional<double> budget_seconds;
  Deadlines deadlines;
  Warn warn;
  Progress progress;
  Objective objective = Objective::time;
  std::filesystem::path log, html;  ///< Paths of the T4 log and HTML page. Empty: not written.
};

/// Where a trial's report goes in the journal.
struct JournalKey {
  std::string topic;       ///< Reports are dropped by topic, once nothing is left to resume.
  std::string conditions;  ///< All that a report depends on, besides its trial.
};

/// The worker process, the journal and the time budget of one tune.
class Session {
 public:
  /// The energy objective is an error on a card that has no counter for it.
  Session(StartWorker start_worker, SessionOptions options);

  [[nodiscard]] const DeviceInfo& device() const { return device_; }
  [[nodiscard]] Objective objective() const { return options_.objective; }

  /// The kind of trial that ranks configs by the objective. `sustained` is for work that takes a card to its
  /// power limit.
  [[nodiscard]] Trial::Task race_task(bool sustained) const;

  /// Call before any trial. Waits while another tune has the profile's journal locked. Drops the reports of
  /// outdated topics.
  void open_journal(const std::filesystem::path& profile,
                    const std::function<bool(const std::string& topic)>& is_outdated = {});
  void close_journal(const std::set<std::string>& finished_topics);

  Description ask(const Description& question) { return worker_.ask(question); }
  TrialTimes take_times() { return worker_.take_times(); }
  void compile_ahead(std::vector<Lookahead> lookaheads) { worker_.compile_ahead(std::move(lookaheads)); }

  /// Replays the trial's report from the journal, or else runs it. Throws OutOfTime and SetUpFailed.
  Report run(const Trial& trial, const JournalKey& journal_key);

  /// When this share of what is left of the budget will have gone. Without a budget, never.
  [[nodiscard]] Clock::time_point budget_mark(double share) const;

  /// Records a search for the log and the HTML page, replacing an earlier one with its label.
  void keep_evidence(SearchRecord search);

  /// Prints what later happened to a search's winner, and adds that to the search's record.
  void tell_sequel(const std::string& label, const std::string& text);

  /// Writes the log and the HTML page. If nothing was searched, it warns and leaves the files alone.
  void write_evidence();

  void tell(const std::string& text) const;
  void warn_once(const std::string& text);

 private:
  SessionOptions options_;
  Clock::time_point start_ = Clock::now();
  std::set<std::string> warnings_;
  Worker worker_;
  DeviceInfo device_;
  std::optional<Journal> journal_;  ///< Empty if another tune had it locked for the whole budget.
  int disturbances_ = 0;
  Evidence evidence_;
};

}  // namespace deltatune
