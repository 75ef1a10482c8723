#include "tuner/custom/candidates.hpp"

#include <algorithm>

#include "runtime/support/hash.hpp"

namespace deltatune::custom {
namespace {

/// The search keeps a few dozen bytes for each.
constexpr std::size_t most_candidates = 20'000'000;

constexpr std::size_t most_recent = 256;

/// Numeric knob values are ordered by value, however they were listed.
std::vector<double> positions_of(const Knob& knob) {
  std::vector<double> positions;
  const bool has_text = std::ranges::any_of(
      knob.values, [](const Value& each) { return std::holds_alternative<std::string>(each); });
  for (const Value& value : knob.values) {
    const auto* whole = std::get_if<std::int64_t>(&value);
    positions.push_back(has_text ? positions.size() : whole != nullptr ? *whole : std::get<double>(value));
  }
  return positions;
}

}  // namespace

Candidates::Candidates(const Kernel& kernel, const Source& source)
    : kernel_(kernel),
      source_(source),
      combinations_(kernel),
      numbers_(combinations_.valid(most_candidates + 1)) {
  if (size() > most_candidates) {
    throw bad_input("kernel {} has over {} valid combinations; give fewer values, or a stricter rule",
                    kernel.name, most_candidates);
  }
}

TrialConfig Candidates::trial_config(std::size_t index) const {
  if (const auto known = recent_.find(numbers_[index]); known != recent_.end()) return known->second;
  if (recent_.size() == most_recent) recent_.clear();
  return recent_.emplace(numbers_[index], dump(instance(index))).first->second;
}

std::optional<std::size_t> Candidates::find(const Config& stored) const {
  const std::optional<Config> admitted = combinations_.admit(stored);
  const auto found =
      admitted ? std::ranges::find(numbers_, combinations_.number_of(*admitted)) : numbers_.end();
  return found == numbers_.end() ? std::nullopt : std::optional<std::size_t>(found - numbers_.begin());
}

std::string Candidates::hash() const {
  std::string text = trial_config(0);
  for (const Knob& knob : kernel_.knobs) {
    for (const Value& value : knob.values) text += fmt::format("{}={}\n", knob.name, text_of(value));
  }
  return hash_of(text +
                 hash_of({reinterpret_cast<const char*>(numbers_.data()), size() * sizeof(std::uint64_t)}));
}

SearchSpace Candidates::search_space(const Subject& subject, const JournalKey& journal_key) const {
  std::vector<std::vector<double>> positions(kernel_.knobs.size());
  std::ranges::transform(kernel_.knobs, positions.begin(), positions_of);
  return {.label = label_of(kernel_),
          .subject = subject,
          .journal_key = journal_key,
          .space = Space(size(), positions.size(),
                         [&](std::size_t index, std::size_t knob) {
                           return positions[knob][combinations_.place(numbers_[index], knob)];
                         }),
          .trial_config = [this](std::size_t index) { return trial_config(index); },
          .describe = [this](std::size_t index) { return config(index).describe(); },
          .knobs = [this](std::size_t index) { return dump(config(index)); }};
}

}  // namespace deltatune::custom
