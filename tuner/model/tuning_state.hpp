#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tuner/model/tuning_task.hpp"

namespace deltatune {

/// The state of a model tune: results so far, faults, and the work that remains.
struct TuningState {
  std::map<Key, Entry> stored;             ///< All that the profile had for the model when the tune began.
  std::map<Key, TuningTask> tuning_tasks;  ///< Every key that was asked for.
  std::set<Key> pending;                ///< Keys with no current entry at the start, or whose entry failed.
  std::map<Key, Entry> entries;         ///< The current ones, old and new.
  std::map<Key, Entry> fallbacks;       ///< The default's entry, for each new winner that may be reverted.
  std::set<Key> given_up;               ///< Could not be measured at all.
  std::set<Key> failed;                 ///< Those of them that were not merely too large for the card.
  std::map<PassSize, PassTime> passes;  ///< New ones.

  /// The other finalists of each new entry, until they have been timed in their layer.
  std::map<Key, std::vector<Entry>> rivals;

  /// Candidates that gave a wrong result or crashed. A fault seen at one length may exist at any.
  std::map<Task, std::map<Choice, Fault>> unsound;
  std::map<Task, std::set<Choice>> timed_out;

  /// Choices that were in a plan that failed, and were not cleared.
  std::set<std::pair<Key, Choice>> suspect;

  /// Records a key's search result, replacing that of an earlier round.
  void enter(const Key& key, const Decision& decision);

  /// Reverts the key to its default.
  void revert_to_default(const Key& key, const char* decision, Fault fault = Fault::none);

  /// Puts a rival in the entry's place.
  void promote(const Key& key, Entry rival);

  void note_fault(const Key& key, const Choice& choice, Fault fault);
  [[nodiscard]] std::optional<Fault> fault_of(const Key& key, const Choice& choice) const;

  /// Withdraws the key's choice, which failed in the whole model.
  void reject(const Key& key, Fault fault);

  /// Drops the key's choice, which may have failed, and queues the key for another search.
  void reopen(const Key& key);

  /// Withdraws faulty choices at every length. A default that passed at its own length stays: nothing is
  /// safer.
  void withdraw_unsound_choices();

  /// Takes the faults that a later round found, and none of its other results.
  void adopt_faults(const TuningState& later);

  /// Nothing ran correctly for the key.
  void give_up(const Key& key);

  [[nodiscard]] bool is_default(const Key& key, const Choice& choice) const {
    return tuning_tasks.at(key).candidates.front().choice == choice;
  }

  /// Whether the key has a new winner that no whole-model A/B test has confirmed yet.
  [[nodiscard]] bool is_in_doubt(const Key& key) const {
    return fallbacks.contains(key) && !entries.at(key).confirmed;
  }

  /// The entry is the default or is confirmed, and no rival remains to be timed against it.
  [[nodiscard]] bool is_settled(const Key& key) const {
    return entries.at(key).confirmed && (!rivals.contains(key) || rivals.at(key).empty());
  }

  /// What the profile would choose.
  [[nodiscard]] TunedChoices choices() const;

  /// The choices that replace rejected defaults in the baseline.
  [[nodiscard]] TunedChoices baseline() const;

  /// The operations' keys whose search has not begun, or was cut short.
  [[nodiscard]] std::vector<Key> open_searches() const;

  /// A schedule that has yet to be tuned.
  [[nodiscard]] bool is_open_schedule(const Key& key) const {
    return is_schedule(key.operation) && !entries.contains(key) && !given_up.contains(key);
  }

  [[nodiscard]] std::vector<Key> open_schedules() const;

  /// Starting points for the key's search: its earlier winners, so that they are always measured, and those
  /// of the nearest buckets.
  [[nodiscard]] std::vector<Choice> winners_around(const Key& key) const;

  /// The candidates that the key's search skips.
  [[nodiscard]] std::set<Choice> barred_from(const Key& key) const;
};

/// Runs the key's tuning task, and records the result in the tuning state.
Decision search_key(ModelSession& session, TuningState& tuning_state, const Key& key, Hints hints,
                    Clock::time_point hurry);

/// Runs each open search, and leaves part of any budget for the whole-model phase.
void tune_operations(ModelSession& session, const ModelShape& shape, TuningState& tuning_state);

/// Decides among an operation's finalists inside its layer.
void rank_in_layer(ModelSession& session, TuningState& tuning_state, const Key& key);

/// Confirms the winners of each size, tunes the schedules, and times the result.
void tune_whole_model(ModelSession& session, const ModelShape& shape, TuningState& tuning_state);

/// What is to change in the profile. `weights` is the label of the model's passes.
ModelProfile changes_to_store(ModelSession& session, const ModelShape& shape, const TuningState& tuning_state,
                              const std::string& weights);

}  // namespace deltatune
