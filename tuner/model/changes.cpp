// What a tune does to the profile that it found: which new entries go in, and which old ones cannot stay.
#include "tuner/model/tuning_state.hpp"

namespace deltatune {
namespace {

bool is_discredited(const TuningState& tuning_state, const Key& key, const Choice& choice) {
  return tuning_state.fault_of(key, choice) || tuning_state.suspect.contains({key, choice});
}

/// Whether the stored entry was measured more thoroughly than the new one.
bool is_outranked(const TuningState& tuning_state, const Key& key) {
  if (!tuning_state.stored.contains(key)) return false;
  const Entry &stored = tuning_state.stored.at(key), &fresh = tuning_state.entries.at(key);
  const TuningTask& tuning_task = tuning_state.tuning_tasks.at(key);
  if (tuning_task.find(stored.choice) == tuning_task.candidates.size() ||
      is_discredited(tuning_state, key, stored.choice))
    return false;
  const bool is_better_confirmed = stored.confirmed && !tuning_state.is_settled(key);
  if (fresh.search_hash.empty()) return !stored.search_hash.empty() || is_better_confirmed;
  return stored.search_hash == fresh.search_hash && is_better_confirmed;
}

/// For a key that this tune has no entry for. A mere gap would be filled by a shipped profile or the default,
/// which may be the very choice that failed.
std::optional<Entry> placeholder_for(ModelSession& session, const TuningState& tuning_state, const Key& key) {
  const bool is_stored = tuning_state.stored.contains(key);
  if (is_stored && !is_discredited(tuning_state, key, tuning_state.stored.at(key).choice))
    return std::nullopt;
  const Candidate usual = session.make_tuning_task(key).candidates.front();
  const bool is_unsound = tuning_state.fault_of(key, usual.choice).has_value();
  // A default that failed at another length has passed at its own.
  if (!tuning_state.failed.contains(key) && is_stored && tuning_state.stored.at(key).choice == usual.choice)
    return std::nullopt;
  if (!is_stored && !is_unsound) return std::nullopt;
  return Entry{.choice = usual.choice,
               .source_hash = usual.source_hash,
               .release = std::string(this_release()),
               .decision = is_unsound ? Entry::all_rejected : "winner_was_wrong"};
}

}  // namespace

ModelProfile changes_to_store(ModelSession& session, const ModelShape& shape, const TuningState& tuning_state,
                              const std::string& weights) {
  ModelProfile changes{shape};
  std::map<PassSize, PassTime> passes = tuning_state.passes;
  for (const auto& [key, fresh] : tuning_state.entries) {
    if (!tuning_state.pending.contains(key)) continue;
    if (!is_outranked(tuning_state, key)) {
      changes.entries[key] = fresh;
    } else if (tuning_state.stored.at(key).choice != fresh.choice) {
      passes.erase(pass_of(key));
    }
  }

  std::set<Key> others = tuning_state.failed;
  for (const auto& [key, stored] : tuning_state.stored) others.insert(key);
  for (const Key& key : others) {
    if (tuning_state.entries.contains(key)) continue;
    if (const auto placeholder = placeholder_for(session, tuning_state, key))
      changes.entries[key] = *placeholder;
  }

  const auto labelled = [&](PassSize size) {
    size.weights = weights;
    return size;
  };
  // A pass's time is that of the choices that it ran with.
  for (const auto& [key, fresh] : changes.entries) {
    if (fresh.all_were_rejected()) passes.erase(pass_of(key));
    if (tuning_state.stored.contains(key) &&
        (tuning_state.stored.at(key).choice != fresh.choice || fresh.all_were_rejected()))
      changes.removed_passes.insert(labelled(pass_of(key)));
  }
  for (const auto& [size, time] : passes) changes.passes[labelled(size)] = time;
  return changes;
}

}  // namespace deltatune
