// What a tune does to the profile that it found: which new entries go in, and which old ones cannot stay.
#include "tuner/tune/ledger.hpp"

namespace deltatune {
namespace {

bool is_discredited(const Ledger& ledger, const Key& key, const Choice& choice) {
  return ledger.fault_of(key, choice) || ledger.suspect.contains({key, choice});
}

/// Whether the stored entry rests on more than the new one does.
bool is_outranked(const Ledger& ledger, const Key& key) {
  if (!ledger.stored.contains(key)) return false;
  const Entry &stored = ledger.stored.at(key), &fresh = ledger.entries.at(key);
  const Contest& contest = ledger.contests.at(key);
  if (contest.find(stored.choice) == contest.candidates.size() || is_discredited(ledger, key, stored.choice))
    return false;
  const bool is_better_confirmed = stored.confirmed && !ledger.is_settled(key);
  if (fresh.search_hash.empty()) return !stored.search_hash.empty() || is_better_confirmed;
  return stored.search_hash == fresh.search_hash && is_better_confirmed;
}

/// For a key that this tune has no entry for. A mere gap would be filled by a shipped profile or the default,
/// which may be the very choice that failed.
std::optional<Entry> placeholder_for(ModelSession& session, const Ledger& ledger, const Key& key) {
  const bool is_stored = ledger.stored.contains(key);
  if (is_stored && !is_discredited(ledger, key, ledger.stored.at(key).choice)) return std::nullopt;
  const Candidate usual = session.open_contest(key).candidates.front();
  const bool is_unsound = ledger.fault_of(key, usual.choice).has_value();
  // A default that failed at another length has passed at its own.
  if (!ledger.failed.contains(key) && is_stored && ledger.stored.at(key).choice == usual.choice)
    return std::nullopt;
  if (!is_stored && !is_unsound) return std::nullopt;
  return Entry{.choice = usual.choice,
               .source_hash = usual.source_hash,
               .release = std::string(this_release()),
               .decision = is_unsound ? Entry::all_rejected : "winner_was_wrong"};
}

}  // namespace

ModelProfile changes_to_store(ModelSession& session, const ModelShape& shape, const Ledger& ledger,
                              const std::string& weights) {
  ModelProfile changes{shape};
  std::map<PassSize, PassTime> passes = ledger.passes;
  for (const auto& [key, fresh] : ledger.entries) {
    if (!ledger.pending.contains(key)) continue;
    if (!is_outranked(ledger, key)) {
      changes.entries[key] = fresh;
    } else if (ledger.stored.at(key).choice != fresh.choice) {
      passes.erase(pass_of(key));
    }
  }

  std::set<Key> others = ledger.failed;
  for (const auto& [key, stored] : ledger.stored) others.insert(key);
  for (const Key& key : others) {
    if (ledger.entries.contains(key)) continue;
    if (const auto placeholder = placeholder_for(session, ledger, key)) changes.entries[key] = *placeholder;
  }

  const auto labelled = [&](PassSize size) {
    size.weights = weights;
    return size;
  };
  // A pass's time is that of the choices that it ran with.
  for (const auto& [key, fresh] : changes.entries) {
    if (fresh.all_were_rejected()) passes.erase(pass_of(key));
    if (ledger.stored.contains(key) &&
        (ledger.stored.at(key).choice != fresh.choice || fresh.all_were_rejected()))
      changes.removed_passes.insert(labelled(pass_of(key)));
  }
  for (const auto& [size, time] : passes) changes.passes[labelled(size)] = time;
  return changes;
}

}  // namespace deltatune
