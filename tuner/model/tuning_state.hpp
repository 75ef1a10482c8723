#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tuner/model/tuning_task.hpp"

namespace deltatune {

/// Where a tune stands.
struct TuningState {
  std::map<Key, Entry> stored;             ///< All that the profile had for the model when the tune began.
  std::map<Key, TuningTask> tuning_tasks;  ///< Every key that was asked for.
  std::set<Key> pending;           ///< Those with no current entry then, or whose entry has since failed.
  std::map<Key, Entry> entries;    ///< The current ones, old and new.
  std::map<Key, Entry> fallbacks;  ///< The default's, for each new winner that can still be overturned.
  std::set<Key> given_up;          ///< Could not be measured at all.
  std::set<Key> failed;            ///< Those of them that were not merely too large for the card.
  std::map<PassSize, PassTime> passes;  ///< New ones.

  /// The other finalists of each new entry, until they have raced in their layer.
  std::map<Key, std::vector<Entry>> rivals;

  /// Candidates that gave a wrong result or crashed. What shows at one length may be there at any.
  std::map<Task, std::map<Choice, Fault>> unsound;
  std::map<Task, std::set<Choice>> timed_out;

  /// Choices that were in a plan that failed, and were not cleared.
  std::set<std::pair<Key, Choice>> suspect;

  /// Replaces what an earlier round said of the key.
  void enter(const Key& key, const Decision& decision);

  /// Goes back to the default.
  void overturn(const Key& key, const char* decision, Fault fault = Fault::none);

  /// Puts a rival in the entry's place.
  void promote(const Key& key, Entry rival);

  void note_fault(const Key& key, const Choice& choice, Fault fault);
  [[nodiscard]] std::optional<Fault> fault_of(const Key& key, const Choice& choice) const;

  /// The key's choice failed in the whole model.
  void reject(const Key& key, Fault fault);

  /// The key's choice may have, so it goes, and the key is to be searched again.
  void reopen(const Key& key);

  /// At every length. A default that passed at its own stays, as nothing is safer.
  void withdraw_unsound_choices();

  /// Of a later round, whose other results are not wanted.
  void adopt_faults(const TuningState& later);

  /// Nothing ran correctly for the key.
  void give_up(const Key& key);

  [[nodiscard]] bool is_default(const Key& key, const Choice& choice) const {
    return tuning_tasks.at(key).candidates.front().choice == choice;
  }

  /// A challenger that has yet to hold its own in the whole model.
  [[nodiscard]] bool is_in_doubt(const Key& key) const {
    return fallbacks.contains(key) && !entries.at(key).confirmed;
  }

  /// The entry is the default or is confirmed, and no rival waits to race it.
  [[nodiscard]] bool is_settled(const Key& key) const {
    return entries.at(key).confirmed && (!rivals.contains(key) || rivals.at(key).empty());
  }

  /// What the profile would choose.
  [[nodiscard]] TunedChoices choices() const;

  /// What stands in for the defaults that were rejected.
  [[nodiscard]] TunedChoices baseline() const;

  /// The operations' keys whose search has not begun, or was cut short.
  [[nodiscard]] std::vector<Key> open_searches() const;

  /// A schedule that has yet to be tuned.
  [[nodiscard]] bool is_open_schedule(const Key& key) const {
    return is_schedule(key.operation) && !entries.contains(key) && !given_up.contains(key);
  }

  [[nodiscard]] std::vector<Key> open_schedules() const;

  /// The key's earlier winners, so that no search ends without meeting them, and those of the nearest
  /// buckets.
  [[nodiscard]] std::vector<Choice> winners_around(const Key& key) const;

  /// The candidates that the key's search passes over.
  [[nodiscard]] std::set<Choice> barred_from(const Key& key) const;
};

/// Has the key judged, and enters the result.
Decision search_key(ModelSession& session, TuningState& tuning_state, const Key& key, Hints hints,
                    Clock::time_point hurry);

/// Takes up each open search, and leaves part of any budget for what follows.
void tune_operations(ModelSession& session, const ModelShape& shape, TuningState& tuning_state);

/// Decides among an operation's finalists inside its layer.
void hold_layer_final(ModelSession& session, TuningState& tuning_state, const Key& key);

/// Confirms the winners of each size, tunes the schedules, and times the result.
void tune_whole_model(ModelSession& session, const ModelShape& shape, TuningState& tuning_state);

/// What is to change in the profile. `weights` is the label of the model's passes.
ModelProfile changes_to_store(ModelSession& session, const ModelShape& shape, const TuningState& tuning_state,
                              const std::string& weights);

}  // namespace deltatune
