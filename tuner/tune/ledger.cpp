#include "tuner/tune/ledger.hpp"

#include <utility>

namespace deltatune {
namespace {

RunnerUp as_runner_up(const Entry& entry) { return {entry.choice, entry.ms, entry.load}; }

}  // namespace

void Ledger::enter(const Key& key, const Ruling& ruling) {
  entries.erase(key);
  fallbacks.erase(key);
  if (!ruling.entry) given_up.insert(key);
  if (ruling.entry) entries[key] = *ruling.entry;
  if (ruling.fallback) fallbacks[key] = *ruling.fallback;
  near_winners[key] = ruling.near_winners;
  racy[key.task()].insert(ruling.racy.begin(), ruling.racy.end());
  timed_out[key.task()].insert(ruling.timed_out.begin(), ruling.timed_out.end());
}

void Ledger::overturn(const Key& key, const char* decision, Fault fault) {
  const Entry loser = std::exchange(entries.at(key), fallbacks.extract(key).mapped());
  Entry& entry = entries.at(key);
  entry.decision = decision;
  entry.runner_up = fault == Fault::none ? std::optional(as_runner_up(loser)) : std::nullopt;
  if (fault != Fault::none) ++entry.rejected[std::string(name_of(fault))];
}

void Ledger::promote(const Key& key, Entry near_winner) {
  fallbacks.try_emplace(key, entries.at(key));
  near_winner.runner_up = as_runner_up(entries.at(key));
  near_winner.confirmed = true;
  entries[key] = std::move(near_winner);
}

TunedChoices Ledger::accepted() const {
  TunedChoices choices;
  for (const auto& [key, entry] : entries)
    choices[key] = is_in_doubt(key) ? fallbacks.at(key).choice : entry.choice;
  return choices;
}

void Ledger::withdraw_racy_winners() {
  for (const auto& [key, entry] : entries) {
    if (racy[key.task()].contains(entry.choice) && fallbacks.contains(key)) {
      overturn(key, "winner_was_racy", Fault::not_repeatable);
    }
  }
}

std::vector<Key> Ledger::open_searches() const {
  std::vector<Key> keys;
  for (const Key& key : pending) {
    if (is_schedule(key.operation) || given_up.contains(key)) continue;
    if (!entries.contains(key) || entries.at(key).search_hash.empty()) keys.push_back(key);
  }
  return keys;
}

std::vector<Key> Ledger::open_schedules() const {
  std::vector<Key> keys;
  for (const Key& key : pending) {
    if (is_open_schedule(key)) keys.push_back(key);
  }
  return keys;
}

std::vector<Choice> Ledger::winners_around(const Key& key) const {
  std::optional<Choice> own, below, above;
  for (const auto& [other, entry] : entries) {
    if (other.task() != key.task()) continue;
    if (other == key) own = entry.choice;
    if (other < key) below = entry.choice;
    if (other > key && !above) above = entry.choice;
  }
  std::vector<Choice> winners;
  for (const auto& winner : {own, below, above}) {
    if (winner) winners.push_back(*winner);
  }
  return winners;
}

}  // namespace deltatune
