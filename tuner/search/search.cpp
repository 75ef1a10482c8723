#include "tuner/search/search.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace deltatune {
namespace {

constexpr std::size_t blind_draws = 8;

// Enough to keep the compile pool busy. It does not depend on the count of cores, so that a journal replays
// on any machine.
constexpr std::size_t turns_ahead = 15;

// A step's cost stays bounded in a space of any size: the surrogate considers a random sample and the
// neighbours of the best candidates, and when it is full it restarts from a selection of the results.
constexpr std::size_t sample_size = 512;
constexpr std::size_t leaders = 8;
constexpr std::size_t surrogate_capacity = 256;

}  // namespace

Search::Search(const Space& space, const std::vector<std::size_t>& starts, std::uint64_t seed, Pace pace)
    : space_(space),
      lead_(pace == Pace::ahead ? turns_ahead : 0),
      starts_(starts.begin(), starts.end()),
      shuffled_(space.size()),
      offered_(space.size()),
      random_(seed),
      surrogate_(space) {
  std::iota(shuffled_.begin(), shuffled_.end(), 0);
  rebuild_surrogate();
}

std::optional<std::size_t> Search::next() {
  while (chosen_.size() <= lead_) {
    const auto candidate = choose();
    if (!candidate) break;
    chosen_.push_back(*candidate);
  }
  if (chosen_.empty()) return std::nullopt;
  const std::size_t candidate = chosen_.front();
  chosen_.pop_front();
  return candidate;
}

std::vector<std::size_t> Search::upcoming(std::size_t limit) const {
  return {chosen_.begin(), chosen_.begin() + static_cast<std::ptrdiff_t>(std::min(limit, chosen_.size()))};
}

std::optional<std::size_t> Search::choose() {
  while (!starts_.empty() && offered_.at(starts_.front())) starts_.pop_front();
  std::optional<std::size_t> candidate;
  if (!starts_.empty()) {
    candidate = starts_.front();
  } else if (results_.size() >= blind_draws) {
    candidate = surrogate_.most_promising();
  }
  if (!candidate) candidate = any_fresh();
  if (candidate) {
    offered_[*candidate] = true;
    surrogate_.dismiss(*candidate);
  }
  return candidate;
}

void Search::report(std::size_t candidate, std::optional<double> time) {
  const Result result{candidate, time.value_or(std::numeric_limits<double>::infinity())};
  const auto place = std::ranges::upper_bound(results_, result.time, {}, &Result::time);
  const bool leads = static_cast<std::size_t>(place - results_.begin()) < leaders;
  results_.insert(place, result);
  surrogate_.observe(candidate, result.time);
  if (leads) consider_neighbours(candidate);
  if (surrogate_.observations() == surrogate_capacity) rebuild_surrogate();
}

std::optional<std::size_t> Search::any_fresh() {
  while (!shuffled_.empty() && offered_[shuffled_.back()]) shuffled_.pop_back();
  return shuffled_.empty() ? std::nullopt : std::optional(shuffled_.back());
}

void Search::consider(std::size_t candidate) {
  if (!offered_[candidate]) surrogate_.consider(candidate);
}

void Search::consider_neighbours(std::size_t candidate) {
  for (const std::size_t neighbour : space_.neighbours(candidate)) consider(neighbour);
}

void Search::rebuild_surrogate() {
  std::vector<Result> kept = results_;
  const auto rest = kept.begin() + static_cast<std::ptrdiff_t>(std::min(leaders, kept.size()));
  std::shuffle(rest, kept.end(), random_);
  kept.resize(std::min(kept.size(), surrogate_capacity / 2));

  surrogate_ = Surrogate(space_);
  for (const Result& result : kept) surrogate_.observe(result.candidate, result.time);
  for (std::size_t i = 0; i < std::min(leaders, kept.size()); ++i) consider_neighbours(kept[i].candidate);
  std::erase_if(shuffled_, [&](std::size_t candidate) { return offered_[candidate]; });
  std::shuffle(shuffled_.begin(), shuffled_.end(), random_);
  for (std::size_t i = 0; i < std::min(sample_size, shuffled_.size()); ++i) consider(shuffled_[i]);
}

}  // namespace deltatune
