#include "tuner/tune/tune.hpp"

#include "runtime/profile/store.hpp"
#include "tuner/measure/blocks.hpp"
#include "tuner/tune/ledger.hpp"

namespace deltatune {
namespace {

bool is_current(const Entry& entry, const Contest& contest) {
  const std::size_t index = contest.find(entry.choice);
  return entry.search_hash == contest.search_hash && index < contest.candidates.size() &&
         (entry.source_hash.empty() || entry.source_hash == contest.candidates[index].source_hash);
}

bool is_wanted(const Key& key, const TuneOptions& options) {
  return options.only.empty() ||
         std::ranges::any_of(options.only, [&](const std::string& name) { return is_named(key, name); });
}

/// The current entries of operations that are not wanted are there to be run with, in the whole model.
Ledger open_ledger(ModelSession& session, const TuneOptions& options, const std::vector<Key>& keys,
                   const ModelProfile& earlier) {
  Ledger ledger{.stored = earlier.entries};
  for (const Key& key : keys) {
    const auto entry = earlier.entries.find(key);
    const bool wanted = is_wanted(key, options);
    if (!wanted && entry == earlier.entries.end()) continue;
    const Contest& contest = ledger.contests[key] = session.open_contest(key);
    if (entry != earlier.entries.end() && is_current(entry->second, contest) && !(wanted && options.again)) {
      ledger.entries.insert(*entry);
    } else if (wanted) {
      ledger.pending.insert(key);
    }
  }
  return ledger;
}

/// False if the budget ended it.
bool hold_round(ModelSession& session, const ModelShape& shape, Ledger& ledger) {
  try {
    tune_operations(session, shape, ledger);
    tune_whole_model(session, shape, ledger);
    return true;
  } catch (const OutOfTime&) {
    ledger.withdraw_unsound_choices();
    return false;
  }
}

void measure(ModelSession& session, const ModelShape& shape, Ledger& ledger) {
  if (!hold_round(session, shape, ledger)) {
    for (auto& [key, entry] : ledger.entries) {
      const bool lacks_sustained_load = ledger.fallbacks.contains(key) && key.tokens >= sustained_tokens &&
                                        !ledger.passes.contains(pass_of(key));
      const bool can_change = ledger.fallbacks.contains(key) || ledger.rivals.contains(key);
      if ((can_change && !ledger.is_settled(key)) || lacks_sustained_load) entry.search_hash.clear();
    }
    return;
  }
  while ((!ledger.open_searches().empty() || !ledger.open_schedules().empty()) &&
         Clock::now() < session.budget_mark(1)) {
    session.tell("Going on with the searches that are still open");
    Ledger attempt = ledger;
    if (!hold_round(session, shape, attempt)) {
      // Its winners may be unconfirmed, so the last round's stand unless they have since failed.
      ledger.adopt_faults(attempt);
      session.tell("The budget ended this round. Its results are in the journal for the next run.");
      return;
    }
    ledger = std::move(attempt);
  }
}

}  // namespace

bool is_named(const Key& key, std::string_view name) {
  return name == name_of(key.operation) || name == operation_of(key);
}

TuneResult tune(const OpenLab& open_lab, const TuneOptions& options) {
  ModelSession session(open_lab, options);
  const DeviceInfo& device = session.device();
  TuneResult result{session.profile_path(), card_of(device), {options.shape}};
  const Profile stored = profile_to_extend(result.file, result.card, options.objective).value_or(Profile());
  const ModelProfile* earlier = stored.find(options.shape);
  const int bits = activation_bits(device.target, options.settings);
  std::vector<Key> keys = options.keys;
  for (Key& key : keys) key = allowing(bits, options.shape, key);
  Ledger ledger = open_ledger(session, options, keys, earlier != nullptr ? *earlier : result.model);
  const auto is_unwanted = [&](const auto& entry) { return !is_wanted(entry.first, options); };
  result.up_to_date = static_cast<int>(std::ranges::count_if(ledger.entries, std::not_fn(is_unwanted)));
  if (!ledger.pending.empty()) {
    session.tell(fmt::format("Tuning {} entries for {}. If this is stopped, the next run resumes.",
                             ledger.pending.size(), label_of(result.card)));
    measure(session, options.shape, ledger);
  }

  const std::string weights = label_of_weights(options.shape, bits);
  const ModelProfile changes = changes_to_store(session, options.shape, ledger, weights);
  std::vector<Key> unfinished;
  for (const Key& key : ledger.pending) {
    const auto entry = ledger.entries.find(key);
    if (entry == ledger.entries.end() && ledger.given_up.contains(key)) {
      if (!is_schedule(key.operation) || ledger.failed.contains(key)) result.failed.push_back(key);
    } else if (entry == ledger.entries.end() || entry->second.search_hash.empty()) {
      unfinished.push_back(key);
    }
  }
  if (!changes.entries.empty()) {
    save_profile(
        result.file,
        {result.card, {device.driver, device.compiler, device.cublas}, {changes}, {}, options.objective});
  }
  session.write_evidence();
  session.close_keys(keys, unfinished);

  result.measured = static_cast<int>(
      std::ranges::count_if(changes.entries, [](const auto& entry) { return entry.second.measured > 0; }));
  result.unfinished = static_cast<int>(unfinished.size());
  for (const auto& [key, entry] : ledger.entries) {
    if (!is_wanted(key, options)) continue;
    const bool was_outranked = ledger.pending.contains(key) && !changes.entries.contains(key);
    result.model.entries[key] = was_outranked ? ledger.stored.at(key) : entry;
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
