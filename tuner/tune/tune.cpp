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
  Ledger ledger;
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
    return false;
  }
}

void measure(ModelSession& session, const ModelShape& shape, Ledger& ledger) {
  if (!hold_round(session, shape, ledger)) {
    for (const auto& [key, fallback] : ledger.fallbacks) {
      Entry& entry = ledger.entries.at(key);
      const bool lacks_sustained_load =
          key.tokens >= sustained_tokens && !ledger.passes.contains({key.tokens, key.context});
      if (!entry.confirmed || lacks_sustained_load) entry.search_hash.clear();
    }
    return;
  }
  while (!ledger.open_searches().empty() && Clock::now() < session.budget_mark(1)) {
    session.tell("Going on with the searches that were cut short");
    Ledger attempt = ledger;
    if (!hold_round(session, shape, attempt)) {
      // Its winners may be unconfirmed, so the last round's stand unless they have since raced.
      ledger.racy = attempt.racy;
      ledger.withdraw_racy_winners();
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
  ModelProfile news{options.shape};
  for (const auto& [size, time] : ledger.passes) news.passes[{size.tokens, size.context, weights}] = time;
  std::vector<Key> unfinished;
  for (const Key& key : ledger.pending) {
    const auto entry = ledger.entries.find(key);
    if (entry == ledger.entries.end() && ledger.given_up.contains(key)) {
      if (!is_schedule(key.operation)) result.failed.push_back(key);
      continue;
    }
    if (entry != ledger.entries.end()) news.entries.insert(*entry);
    if (entry == ledger.entries.end() || entry->second.search_hash.empty()) unfinished.push_back(key);
  }
  if (!news.entries.empty()) {
    save_profile(
        result.file,
        {result.card, {device.driver, device.compiler, device.cublas}, {news}, {}, options.objective});
  }
  session.write_evidence();
  session.close_keys(keys, unfinished);

  result.measured = static_cast<int>(news.entries.size());
  result.unfinished = static_cast<int>(unfinished.size());
  result.model.entries = ledger.entries;
  std::erase_if(result.model.entries, is_unwanted);
  result.model.passes = news.passes;
  for (const Key& key : options.keys) {
    const PassSize size{key.tokens, key.context, weights};
    if (earlier != nullptr && earlier->passes.contains(size)) {
      result.model.passes.emplace(size, earlier->passes.at(size));
    }
  }
  return result;
}

}  // namespace deltatune
