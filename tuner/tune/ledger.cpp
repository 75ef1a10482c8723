#include "tuner/tune/ledger.hpp"

namespace deltatune {

void Ledger::enter(const Key& key, const Ruling& ruling) {
  entries.erase(key);
  fallbacks.erase(key);
  if (!ruling.entry) given_up.insert(key);
  if (ruling.entry) entries[key] = *ruling.entry;
  if (ruling.fallback) fallbacks[key] = *ruling.fallback;
  racy[key.task()].insert(ruling.racy.begin(), ruling.racy.end());
  timed_out[key.task()].insert(ruling.timed_out.begin(), ruling.timed_out.end());
}

void Ledger::overturn(const Key& key, const char* decision, Fault fault) {
  Entry& entry = entries[key] = fallbacks.extract(key).mapped();
  entry.decision = decision;
  if (fault != Fault::none) ++entry.rejected[std::string(name_of(fault))];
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
