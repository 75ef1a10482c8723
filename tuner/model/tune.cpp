#include "tuner/model/tune.hpp"

#include "runtime/profile/store.hpp"
#include "tuner/measure/blocks.hpp"
#include "tuner/model/rounds.hpp"
#include "tuner/model/tuning_state.hpp"

namespace deltatune {
namespace {

bool is_current(const Entry& entry, const TuningTask& tuning_task) {
  const std::size_t index = tuning_task.find(entry.choice);
  return entry.search_hash == tuning_task.search_hash && index < tuning_task.candidates.size() &&
         (entry.source_hash.empty() || entry.source_hash == tuning_task.candidates[index].source_hash);
}

bool is_wanted(const Key& key, const TuneOptions& options) {
  return options.only.empty() ||
         std::ranges::any_of(options.only, [&](const std::string& name) { return is_named(key, name); });
}

/// Also loads the current entries of operations that are not being tuned: the whole-model tests run with
/// them.
TuningState load_tuning_state(ModelSession& session, const TuneOptions& options, const std::vector<Key>& keys,
                              const ModelProfile& earlier) {
  TuningState tuning_state{.stored = earlier.entries};
  for (const Key& key : keys) {
    const auto entry = earlier.entries.find(key);
    const bool wanted = is_wanted(key, options);
    if (!wanted && entry == earlier.entries.end()) continue;
    const TuningTask& tuning_task = tuning_state.tuning_tasks[key] = session.make_tuning_task(key);
    if (entry != earlier.entries.end() && is_current(entry->second, tuning_task) &&
        !(wanted && options.again)) {
      tuning_state.entries.insert(*entry);
    } else if (wanted) {
      tuning_state.pending.insert(key);
    }
  }
  return tuning_state;
}

/// One round of tuning. Returns false if the budget ran out.
bool run_round(ModelSession& session, const ModelShape& shape, TuningState& tuning_state) {
  try {
    tune_operations(session, shape, tuning_state);
    tune_whole_model(session, shape, tuning_state);
    return true;
  } catch (const OutOfTime&) {
    tuning_state.withdraw_unsound_choices();
    return false;
  }
}

void measure(ModelSession& session, const ModelShape& shape, TuningState& tuning_state) {
  if (!run_round(session, shape, tuning_state)) {
    for (auto& [key, entry] : tuning_state.entries) {
      const bool lacks_sustained_load = tuning_state.fallbacks.contains(key) &&
                                        key.tokens >= sustained_tokens &&
                                        !tuning_state.passes.contains(pass_of(key));
      const bool can_change = tuning_state.fallbacks.contains(key) || tuning_state.rivals.contains(key);
      if ((can_change && !tuning_state.is_settled(key)) || lacks_sustained_load) entry.search_hash.clear();
    }
    return;
  }
  while ((!tuning_state.open_searches().empty() || !tuning_state.open_schedules().empty()) &&
         Clock::now() < session.budget_mark(1)) {
    session.tell("Going on with the searches that are still open");
    TuningState attempt = tuning_state;
    if (!run_round(session, shape, attempt)) {
      // This round's winners may be unconfirmed, so keep the last round's unless they have since failed.
      tuning_state.adopt_faults(attempt);
      session.tell("The budget ended this round. Its results are in the journal for the next run.");
      return;
    }
    tuning_state = std::move(attempt);
  }
}

}  // namespace

bool is_named(const Key& key, std::string_view name) {
  return name == name_of(key.operation) || name == operation_of(key);
}

TuneResult tune(const OpenHarness& open_harness, const TuneOptions& options) {
  ModelSession session(open_harness, options);
  const DeviceInfo& device = session.device();
  TuneResult result{session.profile_path(), card_of(device), {options.shape}};
  const Profile stored = profile_to_extend(result.file, result.card, options.objective).value_or(Profile());
  const ModelProfile* earlier = stored.find(options.shape);
  std::vector<Key> keys = options.keys;
  for (Key& key : keys) key = at_precision(session.precision(), options.shape, key);
  TuningState tuning_state =
      load_tuning_state(session, options, keys, earlier != nullptr ? *earlier : result.model);
  const auto is_unwanted = [&](const auto& entry) { return !is_wanted(entry.first, options); };
  result.up_to_date = static_cast<int>(std::ranges::count_if(tuning_state.entries, std::not_fn(is_unwanted)));
  if (!tuning_state.pending.empty()) {
    session.tell(fmt::format("Tuning {} entries for {}. If this is stopped, the next run resumes.",
                             tuning_state.pending.size(), label_of(result.card)));
    measure(session, options.shape, tuning_state);
  }

  const std::string weights = label_of_weights(options.shape, session.precision());
  const ModelProfile changes = changes_to_store(session, options.shape, tuning_state, weights);
  std::vector<Key> unfinished;
  for (const Key& key : tuning_state.pending) {
    const auto entry = tuning_state.entries.find(key);
    if (entry == tuning_state.entries.end() && tuning_state.given_up.contains(key)) {
      if (!is_schedule(key.operation) || tuning_state.failed.contains(key)) result.failed.push_back(key);
    } else if (entry == tuning_state.entries.end() || entry->second.search_hash.empty()) {
      unfinished.push_back(key);
    }
  }
  const auto save = [&](const ModelProfile& news) {
    save_profile(
        result.file,
        {result.card, {device.driver, device.compiler, device.cublas}, {news}, {}, options.objective});
  };
  if (!changes.entries.empty()) save(changes);
  if (earlier != nullptr && earlier->rounds.contains(weights))
    result.model.rounds.insert(*earlier->rounds.find(weights));
  if (options.rounds && unfinished.empty() && result.failed.empty() &&
      (!changes.entries.empty() || result.model.rounds.empty())) {
    if (auto costs = measure_rounds(session, tuning_state.choices(), options.has_mtp_block); !costs.empty()) {
      result.model.rounds[weights] = std::move(costs);
      save({.shape = options.shape, .rounds = result.model.rounds});
    }
  }
  session.write_evidence();
  session.close_keys(keys, unfinished);

  result.measured = static_cast<int>(
      std::ranges::count_if(changes.entries, [](const auto& entry) { return entry.second.measured > 0; }));
  result.unfinished = static_cast<int>(unfinished.size());
  for (const auto& [key, entry] : tuning_state.entries) {
    if (!is_wanted(key, options)) continue;
    const bool was_outranked = tuning_state.pending.contains(key) && !changes.entries.contains(key);
    result.model.entries[key] = was_outranked ? tuning_state.stored.at(key) : entry;
    result.kept += was_outranked ? 1 : 0;
  }
  result.model.passes = changes.passes;
  for (const Key& key : options.keys) {
    PassSize size = pass_of(key);
    size.weights = weights;
    if (earlier != nullptr && earlier->passes.contains(size) && !changes.removed_passes.contains(size)) {
      result.model.passes.emplace(size, earlier->passes.at(size));
    }
  }
  return result;
}

}  // namespace deltatune
