#pragma once

#include <map>
#include <set>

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

  void enter(const Key& key, const Ruling& ruling) {
    if (!ruling.entry) given_up.insert(key);
    if (ruling.entry) entries[key] = *ruling.entry;
    if (ruling.fallback) fallbacks[key] = *ruling.fallback;
  }

  /// Goes back to the default.
  void overturn(const Key& key, const char* decision, Fault fault = Fault::none) {
    Entry& entry = entries[key] = fallbacks.extract(key).mapped();
    entry.decision = decision;
    if (fault != Fault::none) ++entry.rejected[std::string(name_of(fault))];
  }
};

/// Searches each pending operation by itself, and leaves part of any budget for what follows.
void tune_operations(Session& session, const ModelShape& shape, Ledger& ledger);

/// Confirms the new winners in passes through the whole model, tunes the schedules, and times the result.
void tune_whole_model(Session& session, Ledger& ledger);

}  // namespace deltatune
