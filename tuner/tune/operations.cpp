#include <algorithm>
#include <tuple>

#include "tuner/tune/ledger.hpp"
#include "tuner/tune/tables.hpp"

namespace deltatune {
namespace {

constexpr double share_of_budget = 0.7;

using Weights = std::map<Task, double>;

/// Each task's part in the model's time, from its default in the middle one of its buckets.
Weights measure_weights(ModelSession& session, const ModelShape& shape, const Ledger& ledger,
                        const std::vector<Key>& keys) {
  std::map<Task, std::vector<Key>> buckets;
  for (const Key& key : keys) buckets[key.task()].push_back(key);
  const std::map<Task, int> runs = tasks_of(shape);
  Weights weights;
  session.compile_contests({}, {}, {});
  for (const auto& [task, own] : buckets) {
    const Key& middle = own[own.size() / 2];
    try {
      const double ms = time_default(session, ledger.contests.at(middle)).value_or(0);
      weights[task] = runs.at(allowing(16, shape, middle).task()) * ms / middle.tokens;
    } catch (const SetUpFailed&) {
      weights[task] = 0;  // Its search will meet the same failure, and report it.
    }
  }
  return weights;
}

/// The heaviest first. Among equals the mixers come last: they have the most kernels, which compile
/// meanwhile.
void put_in_order(std::vector<Key>& keys, const Weights& weights) {
  std::ranges::sort(keys, {}, [&](const Key& key) {
    const bool is_mixer = !is_projection(key.operation);
    return std::tuple(-weights.at(key.task()), is_mixer, key.task(), key.sequences, key.context, key.tokens);
  });
}

/// The key's own share of the time that is left for those from it on.
Clock::time_point time_to_hurry(std::span<const Key> remaining, const Weights& weights,
                                Clock::time_point end) {
  double total = 0;
  for (const Key& key : remaining) total += weights.at(key.task());
  if (total == 0) return end;
  const auto now = Clock::now();
  const double share = weights.at(remaining.front().task()) / total;
  return now + std::chrono::duration_cast<Clock::duration>(share * (end - now));
}

}  // namespace

Ruling search_key(ModelSession& session, Ledger& ledger, const Key& key, Hints hints,
                  Clock::time_point hurry) {
  hints.winners = ledger.winners_around(key);
  hints.barred = ledger.barred_from(key);
  if (ledger.stored.contains(key)) hints.incumbent = ledger.stored.at(key).choice;
  hints.baseline = ledger.baseline();
  if (is_schedule(key.operation)) hints.others = ledger.choices();
  Ruling ruling = decide(session, ledger.contests.at(key), hints, hurry,
                         [&](const Choice& choice, Fault fault) { ledger.note_fault(key, choice, fault); });
  ledger.enter(key, ruling);
  return ruling;
}

void tune_operations(ModelSession& session, const ModelShape& shape, Ledger& ledger) {
  std::vector<Key> keys = ledger.open_searches();
  const Clock::time_point end = session.budget_mark(share_of_budget);
  Weights weights =
      end == Clock::time_point::max() ? Weights() : measure_weights(session, shape, ledger, keys);
  for (const Key& key : keys) weights.try_emplace(key.task(), 0);
  put_in_order(keys, weights);
  session.compile_contests(ledger.contests, keys, ledger.open_schedules());

  Hints hints;
  for (std::size_t i = 0; i < keys.size() && Clock::now() < end; ++i) {
    const Key& key = keys[i];
    if (i > 0 && keys[i - 1].task() != key.task()) hints = {};
    if (i > 0 && (keys[i - 1].context != key.context || keys[i - 1].sequences != key.sequences))
      hints.hopeless_variants.clear();
    try {
      const auto hurry = time_to_hurry(std::span(keys).subspan(i), weights, end);
      const Ruling ruling = search_key(session, ledger, key, hints, hurry);
      session.tell(fmt::format("[{}/{}] {}", i + 1, keys.size(), summary_of(key, ruling.entry)));
      hints.hopeless_variants = ruling.hopeless_variants;
    } catch (const SetUpFailed& error) {
      ledger.given_up.insert(key);
      session.warn_once(fmt::format("cannot measure {}: {}", label_of(key), error.what()));
    }
  }
}

}  // namespace deltatune
