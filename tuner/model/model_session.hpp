#pragma once

#include <map>
#include <string>
#include <vector>

#include "tuner/model/model_harness.hpp"
#include "tuner/model/tune.hpp"

namespace deltatune {

/// One key and its candidates.
struct TuningTask {
  Key key;
  std::vector<Candidate> candidates;  ///< The default first.
  std::string search_hash;

  /// Its index, or the count of candidates if it is not among them.
  [[nodiscard]] std::size_t find(const Choice& choice) const;
};

/// A tuning session for a model: adds the profile's path, and the journal topic of each key.
class ModelSession : public Session {
 public:
  ModelSession(const OpenHarness& open_harness, const TuneOptions& options);

  [[nodiscard]] const std::filesystem::path& profile_path() const { return profile_path_; }
  [[nodiscard]] Precision precision() const { return precision_; }

  TuningTask make_tuning_task(const Key& key);

  /// From the next trial on, spare cores compile in the order of need: the operations' candidates, the
  /// default plan, and the schedules' candidates.
  void precompile_tasks(const std::map<Key, TuningTask>& tuning_tasks, const std::vector<Key>& operations,
                        const std::vector<Key>& schedules);

  [[nodiscard]] JournalKey journal_key_of(const ModelSubject& subject) const;

  /// Closes the journal. Drops the reports of the finished keys, except those that unfinished keys share.
  void close_keys(const std::vector<Key>& finished, const std::vector<Key>& unfinished);

 private:
  [[nodiscard]] std::string topic_of(const Key& key) const;

  const ModelShape& shape_;
  Precision precision_;
  std::string
      only_;  ///< Part of each topic, so that finishing some operations drops no reports on the others.
  std::filesystem::path profile_path_;
  std::string dimensions_;
  std::map<Key, std::string> search_hashes_;
};

}  // namespace deltatune
