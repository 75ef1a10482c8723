// The first phase of a model tune: searches each operation alone, and divides the budget among them.
#include <algorithm>
#include <tuple>

#include "tuner/model/tables.hpp"
#include "tuner/model/tuning_state.hpp"

namespace deltatune {
namespace {

constexpr double share_of_budget = 0.7;

using Weights = std::map<Task, double>;

/// Each task's share of the model's time, estimated from its default in its middle bucket.
Weights measure_weights(ModelSession& session, const ModelShape& shape, const TuningState& tuning_state,
                        const std::vector<Key>& keys) {
  std::map<Task, std::vector<Key>> buckets;
  for (const Key& key : keys) buckets[key.task()].push_back(key);
  const std::map<Task, int> runs = tasks_of(shape);
  Weights weights;
  session.precompile_tasks({}, {}, {});
  for (const auto& [task, own] : buckets) {
    const Key& middle = own[own.size() / 2];
    try {
      const double ms = time_default(session, tuning_state.tuning_tasks.at(middle)).value_or(0);
      weights[task] = runs.at(at_precision({}, shape, middle).task()) * ms / middle.tokens;
    } catch (const SetUpFailed&) {
      weights[task] = 0;  // Its search will meet the same failure, and report it.
    }
  }
  return weights;
}

/// The most expensive task first. Among equals, attention and DeltaNet come last: they have the most kernels,
/// which compile meanwhile.
void put_in_order(std::vector<Key>& keys, const Weights& weights) {
  std::ranges::sort(keys, {}, [&](const Key& key) {
    return std::tuple(-weights.at(key.task()), is_mixer(key.operation), key.task(), key.sequences,
                      key.context, key.tokens);
  });
}

/// The soft deadline of the first remaining key: its weighted share of the time until `end`.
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

Decision search_key(ModelSession& session, TuningState& tuning_state, const Key& key, Hints hints,
                    Clock::time_point hurry) {
  hints.winners = tuning_state.winners_around(key);
  hints.barred = tuning_state.barred_from(key);
  if (tuning_state.stored.contains(key)) hints.incumbent = tuning_state.stored.at(key).choice;
  hints.baseline = tuning_state.baseline();
  if (is_schedule(key.operation)) hints.others = tuning_state.choices();
  Decision decision =
      decide(session, tuning_state.tuning_tasks.at(key), hints, hurry,
             [&](const Choice& choice, Fault fault) { tuning_state.note_fault(key, choice, fault); });
  tuning_state.enter(key, decision);
  return decision;
}

void tune_operations(ModelSession& session, const ModelShape& shape, TuningState& tuning_state) {
  std::vector<Key> keys = tuning_state.open_searches();
  const Clock::time_point end = session.budget_mark(share_of_budget);
  Weights weights =
      end == Clock::time_point::max() ? Weights() : measure_weights(session, shape, tuning_state, keys);
  for (const Key& key : keys) weights.try_emplace(key.task(), 0);
  put_in_order(keys, weights);
  session.precompile_tasks(tuning_state.tuning_tasks, keys, tuning_state.open_schedules());

  Hints hints;
  for (std::size_t i = 0; i < keys.size() && Clock::now() < end; ++i) {
    const Key& key = keys[i];
    if (i > 0 && keys[i - 1].task() != key.task()) hints = {};
    if (i > 0 && (keys[i - 1].context != key.context || keys[i - 1].sequences != key.sequences))
      hints.hopeless_variants.clear();
    try {
      const auto hurry = time_to_hurry(std::span(keys).subspan(i), weights, end);
      const Decision decision = search_key(session, tuning_state, key, hints, hurry);
      session.tell(fmt::format("[{}/{}] {}", i + 1, keys.size(), summary_of(key, decision.entry)));
      hints.hopeless_variants = decision.hopeless_variants;
    } catch (const SetUpFailed& error) {
      tuning_state.given_up.insert(key);
      session.warn_once(fmt::format("cannot measure {}: {}", label_of(key), error.what()));
    }
  }
}

}  // namespace deltatune
