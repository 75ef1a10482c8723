#pragma once

#include <map>
#include <set>
#include <vector>

#include "tuner/tune/contest.hpp"

namespace deltatune {

/// Where a tune stands.
struct Ledger {
  std::map<Key, Contest> contests;      ///< Every key that was asked for.
  std::set<Key> pending;                ///< Those with no current entry when the tune began.
  std::map<Key, Entry> entries;         ///< The current ones, old and new.
  std::map<Key, Entry> fallbacks;       ///< The default's, for each new winner that can still be overturned.
  std::set<Key> given_up;               ///< Could not be measured at all.
  std::map<PassSize, PassTime> passes;  ///< New ones.

  /// Of new entries, until the whole model has had its say.
  std::map<Key, std::vector<Entry>> near_winners;

  /// Candidates that are out at every length of their task.
  std::map<Task, std::set<Choice>> racy, timed_out;

  /// Replaces what an earlier round said of the key.
  void enter(const Key& key, const Ruling& ruling);

  /// Goes back to the default.
  void overturn(const Key& key, const char* decision, Fault fault = Fault::none);

  /// Puts a near winner in the entry's place.
  void promote(const Key& key, Entry near_winner);

  /// A challenger that has yet to hold its own in the whole model.
  [[nodiscard]] bool is_in_doubt(const Key& key) const {
    return fallbacks.contains(key) && !entries.at(key).confirmed;
  }

  /// What the profile would choose, but with the default in place of each winner that is in doubt.
  [[nodiscard]] TunedChoices accepted() const;

  /// A race that shows at one length is there at the others too.
  void withdraw_racy_winners();

  /// The operations' keys whose search has not begun, or was cut short.
  [[nodiscard]] std::vector<Key> open_searches() const;

  /// A schedule that has yet to be tuned.
  [[nodiscard]] bool is_open_schedule(const Key& key) const {
    return is_schedule(key.operation) && !entries.contains(key) && !given_up.contains(key);
  }

  [[nodiscard]] std::vector<Key> open_schedules() const;

  /// The key's winner of an earlier round, so that hurrying never loses it, and those of the nearest buckets.
  [[nodiscard]] std::vector<Choice> winners_around(const Key& key) const;
};

/// Takes up each open search, and leaves part of any budget for what follows.
void tune_operations(ModelSession& session, const ModelShape& shape, Ledger& ledger);

/// Lets passes of this size decide among the winners and near winners of these keys, which are operations'.
void confirm_winners(ModelSession& session, const ModelShape& shape, Ledger& ledger, const PassSize& size,
                     const std::vector<Key>& keys);

/// Goes back to the default for what the whole model showed, and tells why: the winner "is" that.
void overturn(ModelSession& session, Ledger& ledger, const Key& key, const std::string& why,
              Fault fault = Fault::none);

/// Confirms the winners of each size, tunes the schedules, and times the result.
void tune_whole_model(ModelSession& session, const ModelShape& shape, Ledger& ledger);

}  // namespace deltatune
