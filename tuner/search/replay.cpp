#include "tuner/search/replay.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <sstream>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "tuner/search/search.hpp"

namespace deltatune {
namespace {

constexpr double near_best = 1.05;
constexpr std::size_t max_space_bytes = std::size_t{2} << 30;

/// Values that are not numbers are numbered as they turn up.
Point point_of(const std::string& joined, std::vector<std::string>& words) {
  Point point;
  std::istringstream values(joined);
  for (std::string value; std::getline(values, value, ',');) {
    double number = 0;
    const char* end = value.data() + value.size();
    if (std::from_chars(value.data(), end, number).ptr != end || !std::isfinite(number)) {
      if (std::ranges::count(words, value) == 0) words.push_back(value);
      number = -1 - static_cast<double>(std::ranges::find(words, value) - words.begin());
    }
    point.push_back(number);
  }
  return point;
}

constexpr double failure = std::numeric_limits<double>::infinity();

/// Looks up the times that a strategy asks for, and counts them.
class Tally {
 public:
  explicit Tally(const MeasuredSpace& measured) : measured_(measured), seen_(measured.times.size()) {
    for (const auto& time : measured.times) goal_ = std::min(goal_, near_best * time.value_or(failure));
  }

  /// A candidate that was evaluated before costs nothing.
  double evaluate(std::size_t candidate) {
    const double time = measured_.times[candidate].value_or(failure);
    seen_[candidate] = true;
    has_arrived_ |= time <= goal_;
    return time;
  }

  [[nodiscard]] bool has_seen(std::size_t candidate) const { return seen_[candidate]; }
  [[nodiscard]] bool has_arrived() const { return has_arrived_; }
  [[nodiscard]] int evaluations() const { return static_cast<int>(std::ranges::count(seen_, true)); }

 private:
  const MeasuredSpace& measured_;
  std::vector<bool> seen_;
  double goal_ = failure;
  bool has_arrived_ = false;
};

void search_as_the_tuner(const MeasuredSpace& measured, std::uint64_t seed, Tally& tally) {
  Search search(measured.space, {}, seed);
  while (!tally.has_arrived()) {
    const std::size_t candidate = search.next().value();
    tally.evaluate(candidate);
    search.report(candidate, measured.times[candidate]);
  }
}

/// Tries the neighbours in random order and moves to the first that is faster, until none is.
void climb(const Space& space, std::size_t here, std::mt19937_64& random, Tally& tally) {
  while (!tally.has_arrived()) {
    const double best = tally.evaluate(here);
    std::vector<std::size_t> neighbours = space.neighbours(here);
    std::ranges::shuffle(neighbours, random);
    const auto faster =
        std::ranges::find_if(neighbours, [&](std::size_t other) { return tally.evaluate(other) < best; });
    if (faster == neighbours.end()) return;
    here = *faster;
  }
}

void draw_at_random(const Space& space, std::uint64_t seed, bool then_climb, Tally& tally) {
  std::mt19937_64 random(seed);
  std::vector<std::size_t> draws(space.size());
  std::iota(draws.begin(), draws.end(), 0);
  std::ranges::shuffle(draws, random);
  for (const std::size_t draw : draws) {
    if (tally.has_arrived()) return;
    if (tally.has_seen(draw)) continue;
    if (tally.evaluate(draw) != failure && then_climb) climb(space, draw, random, tally);
  }
}

}  // namespace

// Our Json keeps the order of keys, which takes quadratic time for an object as large as `cache`.
MeasuredSpace read_measured_space(const std::filesystem::path& file) {
  std::vector<Point> points;
  std::vector<std::optional<double>> times;
  std::vector<std::string> words;
  try {
    const auto document = nlohmann::json::parse(read_file(file, max_space_bytes));
    for (const auto& record : document.at("cache").items()) {
      points.push_back(point_of(record.key(), words));
      if (points.back().size() != document.at("tune_params_keys").size()) {
        throw bad_input("{}: \"{}\" does not have one value for each of tune_params_keys", file.string(),
                        record.key());
      }
      const auto time = record.value().value("time", nlohmann::json());
      times.push_back(time.is_number() && time > 0 ? std::optional(time.get<double>()) : std::nullopt);
    }
  } catch (const nlohmann::json::exception& error) {
    throw bad_input("{} is not an unpacked Kernel Tuner cache file: {}", file.string(), error.what());
  }
  if (std::ranges::none_of(times, [](const auto& time) { return time.has_value(); })) {
    throw bad_input("{}: no candidate has a time", file.string());
  }
  return {Space(points), std::move(times)};
}

int evaluations_to_near_best(const MeasuredSpace& measured, std::uint64_t seed, Strategy strategy) {
  Tally tally(measured);
  if (strategy == Strategy::tuner) {
    search_as_the_tuner(measured, seed, tally);
  } else {
    draw_at_random(measured.space, seed, strategy == Strategy::hill_climbing, tally);
  }
  return tally.evaluations();
}

}  // namespace deltatune
