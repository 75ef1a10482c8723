#include "tuner/model/points.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace deltatune {

std::vector<Point> points_of(const std::vector<Candidate>& candidates) {
  Knobs absent;
  for (const Candidate& candidate : candidates) {
    for (const auto& [name, value] : candidate.choice.knobs) absent[name] = -1;
  }
  std::map<std::string, double> variants, algorithms;
  const auto number_in = [](auto& seen, const std::string& name) {
    return seen.try_emplace(name, static_cast<double>(seen.size())).first->second;
  };
  std::vector<Point> points;
  for (const auto& [choice, source_hash] : candidates) {
    Point point{number_in(variants, choice.variant), number_in(algorithms, choice.algorithm)};
    Knobs knobs = choice.knobs;
    knobs.insert(absent.begin(), absent.end());
    for (const auto& [name, value] : knobs) point.push_back(value);
    points.push_back(std::move(point));
  }
  return points;
}

std::vector<std::size_t> starts_of(const TuningTask& tuning_task, const std::vector<Choice>& winners) {
  std::vector<std::size_t> starts;
  std::set<std::string> variants;
  const auto add = [&](std::size_t index) {
    if (index == tuning_task.candidates.size() || std::ranges::count(starts, index) > 0) return;
    starts.push_back(index);
    variants.insert(tuning_task.candidates[index].choice.variant);
  };
  add(0);
  for (const Choice& winner : winners) add(tuning_task.find(winner));
  for (std::size_t index = 0; index < tuning_task.candidates.size(); ++index) {
    if (!variants.contains(tuning_task.candidates[index].choice.variant)) add(index);
  }
  return starts;
}

}  // namespace deltatune
