#include "tuner/search/replay.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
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

int evaluations_to_near_best(const MeasuredSpace& measured, std::uint64_t seed) {
  double best = std::numeric_limits<double>::infinity();
  for (const auto& time : measured.times) best = std::min(best, time.value_or(best));

  Search search(measured.space, {}, seed);
  int evaluations = 0;
  while (const auto candidate = search.next()) {
    ++evaluations;
    const auto& time = measured.times[*candidate];
    if (time && *time <= near_best * best) break;
    search.report(*candidate, time);
  }
  return evaluations;
}

}  // namespace deltatune
