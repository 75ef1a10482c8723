#include "tuner/model/tuning_state.hpp"

#include <utility>

namespace deltatune {
namespace {

RunnerUp as_runner_up(const Entry& entry) { return {entry.choice, entry.ms, entry.load}; }

}  // namespace

void TuningState::enter(const Key& key, const Decision& decision) {
  entries.erase(key);
  fallbacks.erase(key);
  if (!decision.entry) give_up(key);
  if (decision.entry) entries[key] = *decision.entry;
  if (decision.fallback) fallbacks[key] = *decision.fallback;
  rivals.erase(key);
  if (!is_schedule(key.operation) && (decision.fallback || !decision.rivals.empty()))
    rivals[key] = decision.rivals;
  withdraw_unsound_choices();
}

void TuningState::revert_to_default(const Key& key, const char* decision, Fault fault) {
  const Entry loser = std::exchange(entries.at(key), fallbacks.extract(key).mapped());
  Entry& entry = entries.at(key);
  entry.decision = decision;
  entry.runner_up = fault == Fault::none ? std::optional(as_runner_up(loser)) : std::nullopt;
  if (fault != Fault::none) ++entry.rejected[std::string(name_of(fault))];
}

void TuningState::promote(const Key& key, Entry rival) {
  fallbacks.try_emplace(key, entries.at(key));
  rival.runner_up = as_runner_up(entries.at(key));
  entries[key] = std::move(rival);
}

void TuningState::note_fault(const Key& key, const Choice& choice, Fault fault) {
  if (fault == Fault::timed_out) {
    timed_out[key.task()].insert(choice);
  } else if (fault != Fault::none && fault != Fault::not_compiled && fault != Fault::refused) {
    unsound[key.task()].emplace(choice, fault);
  }
}

std::optional<Fault> TuningState::fault_of(const Key& key, const Choice& choice) const {
  const auto of_task = unsound.find(key.task());
  if (of_task == unsound.end() || !of_task->second.contains(choice)) return std::nullopt;
  return of_task->second.at(choice);
}

void TuningState::reject(const Key& key, Fault fault) {
  suspect.emplace(key, entries.at(key).choice);
  note_fault(key, entries.at(key).choice, fault);
  fallbacks.contains(key) ? revert_to_default(key, "lost_in_model", fault) : reopen(key);
  withdraw_unsound_choices();
}

void TuningState::reopen(const Key& key) {
  suspect.emplace(key, entries.at(key).choice);
  entries.erase(key);
  fallbacks.erase(key);
  passes.erase(pass_of(key));
  pending.insert(key);
}

void TuningState::withdraw_unsound_choices() {
  for (const auto& [key, choice] : choices()) {
    const std::optional<Fault> fault = fault_of(key, choice);
    if (!fault || is_default(key, choice)) continue;
    passes.erase(pass_of(key));
    if (fallbacks.contains(key)) {
      revert_to_default(key, fault == Fault::not_repeatable ? "winner_was_racy" : "winner_was_wrong", *fault);
    } else if (suspect.contains({key, choice})) {
      give_up(key);  // It failed before and won again, so no other candidate works.
    } else {
      reopen(key);
    }
  }
}

void TuningState::adopt_faults(const TuningState& later) {
  unsound = later.unsound;
  withdraw_unsound_choices();
  for (const auto& [key, choice] : choices()) {
    if (later.suspect.contains({key, choice}) && !is_default(key, choice)) reopen(key);
  }
  suspect.insert(later.suspect.begin(), later.suspect.end());
}

void TuningState::give_up(const Key& key) {
  entries.erase(key);
  fallbacks.erase(key);
  given_up.insert(key);
  failed.insert(key);
}

TunedChoices TuningState::choices() const {
  TunedChoices all;
  for (const auto& [key, entry] : entries) all[key] = entry.choice;
  return all;
}

TunedChoices TuningState::baseline() const {
  TunedChoices stand_ins;
  for (const auto& [key, entry] : entries) {
    if (entry.default_was_rejected()) stand_ins[key] = entry.choice;
  }
  return stand_ins;
}

std::vector<Key> TuningState::open_searches() const {
  std::vector<Key> keys;
  for (const Key& key : pending) {
    if (is_schedule(key.operation) || given_up.contains(key)) continue;
    if (!entries.contains(key) || entries.at(key).search_hash.empty()) keys.push_back(key);
  }
  return keys;
}

std::vector<Key> TuningState::open_schedules() const {
  std::vector<Key> keys;
  for (const Key& key : pending) {
    if (is_open_schedule(key)) keys.push_back(key);
  }
  return keys;
}

std::vector<Choice> TuningState::winners_around(const Key& key) const {
  std::optional<Choice> own, below, above;
  for (const auto& [other, entry] : entries) {
    if (other.task() != key.task()) continue;
    if (other == key) own = entry.choice;
    if (other < key) below = entry.choice;
    if (other > key && !above) above = entry.choice;
  }
  std::vector<Choice> winners;
  if (stored.contains(key)) winners.push_back(stored.at(key).choice);
  for (const auto& winner : {own, below, above}) {
    if (winner) winners.push_back(*winner);
  }
  return winners;
}

std::set<Choice> TuningState::barred_from(const Key& key) const {
  std::set<Choice> barred;
  if (timed_out.contains(key.task())) barred = timed_out.at(key.task());
  for (const Candidate& each : tuning_tasks.at(key).candidates) {
    if (fault_of(key, each.choice) || suspect.contains({key, each.choice})) barred.insert(each.choice);
  }
  return barred;
}

}  // namespace deltatune
