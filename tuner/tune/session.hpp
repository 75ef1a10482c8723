#pragma once

#include <set>
#include <string>
#include <vector>

#include "tuner/tune/tune.hpp"
#include "tuner/worker/journal.hpp"

namespace deltatune {

/// One key and all who compete for it.
struct Contest {
  Key key;
  std::vector<Candidate> candidates;  ///< The default first.
  std::string search_hash;

  /// Its index, or the count of candidates if it is not among them.
  [[nodiscard]] std::size_t find(const Choice& choice) const;
};

/// The worker, the journal and the budget of one tune.
class Session {
 public:
  Session(const OpenLab& open_lab, const TuneOptions& options);

  [[nodiscard]] const DeviceInfo& device() const { return device_; }
  [[nodiscard]] const std::filesystem::path& profile_path() const { return profile_path_; }

  Contest open_contest(const Key& key);
  void compile_ahead(std::vector<Key> keys) { worker_.compile_ahead(std::move(keys)); }

  /// From the journal, or else from the worker. Throws OutOfTime and SetUpFailed.
  Report run(const Trial& trial);

  /// When this share of what is left of the budget will have gone. Without a budget, never.
  [[nodiscard]] Clock::time_point budget_mark(double share) const;

  /// Keeps only the reports that bear on other keys than these.
  void close_journal(const std::vector<Key>& finished, const std::vector<Key>& unfinished);

  void tell(const std::string& text) const;
  void warn_once(const std::string& text);

 private:
  void open_journal();
  [[nodiscard]] std::string topic_of(const Key& key) const;
  [[nodiscard]] std::string conditions_of(const Subject& subject) const;

  const TuneOptions& options_;
  Clock::time_point start_ = Clock::now();
  std::set<std::string> warnings_;
  Worker worker_;
  DeviceInfo device_;
  std::filesystem::path profile_path_;
  std::optional<Journal> journal_;  ///< Empty if another tune had it for the whole budget.
  std::string dimensions_;
  std::map<Key, std::string> search_hashes_;
  int disturbances_ = 0;
};

}  // namespace deltatune
