#include "runtime/custom/combinations.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "runtime/custom/geometry.hpp"
#include "runtime/custom/instance.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::custom {
namespace {

/// Bounded because the validity rule is called on each combination.
constexpr std::uint64_t most_combinations = 1'000'000'000;

void check_knob(const Knob& knob) {
  constexpr std::string_view digits = "0123456789";
  const auto fits = [&](char each) {
    return each == '_' || (each >= 'a' && each <= 'z') || digits.find(each) != std::string_view::npos;
  };
  if (knob.name.find_first_not_of(digits) != 0 || !std::ranges::all_of(lower_case(knob.name), fits)) {
    throw bad_input("\"{}\" cannot be a knob's name, as it cannot be a macro's", excerpt(knob.name));
  }
  if (knob.values.empty()) throw bad_input("the space is empty: knob {} has no values", knob.name);
  std::set<Value> seen;
  for (const Value& value : knob.values) {
    if (const auto* real = std::get_if<double>(&value); real != nullptr && !std::isfinite(*real)) {
      throw bad_input("knob {} has the value {}; give it as text that the source understands", knob.name,
                      *real);
    }
    if (!seen.insert(value).second)
      throw bad_input("knob {} has the value {} twice", knob.name, text_of(value));
  }
}

}  // namespace

Combinations::Combinations(const Kernel& kernel) : kernel_(kernel) {
  std::set<std::string> names;
  for (const Knob& knob : kernel.knobs) {
    check_knob(knob);
    if (!names.insert(knob.name).second)
      throw bad_input("kernel {} has two knobs named {}", kernel.name, knob.name);
    count_ *= knob.values.size();
    if (count_ > most_combinations) {
      throw bad_input("the knobs of {} have over {} combinations; give fewer values", kernel.name,
                      most_combinations);
    }
  }
  std::uint64_t stride = count_;
  for (const Knob& knob : kernel.knobs) strides_.push_back(stride /= knob.values.size());
}

Config Combinations::config(std::uint64_t number) const {
  Config config;
  for (const Knob& knob : kernel_.knobs)
    config.values.emplace_back(knob.name, knob.values[place(number, config.values.size())]);
  return config;
}

std::vector<std::uint64_t> Combinations::valid(std::size_t limit) const {
  std::vector<std::uint64_t> numbers = kernel_.list_valid ? kernel_.list_valid(limit) : filter(limit);
  if (numbers.empty()) {
    throw bad_input("the space is empty: none of the {} combinations of the knobs of {} is valid", count_,
                    kernel_.name);
  }
  if (numbers.back() >= count_ || std::ranges::adjacent_find(numbers, std::greater_equal()) != numbers.end())
    throw bad_input("list_valid of {} must give rising numbers below {}", kernel_.name, count_);
  return numbers;
}

std::vector<std::uint64_t> Combinations::filter(std::size_t limit) const {
  const auto suits_size = [&](const Config& config) {
    return kernel_.size_names.empty() || !kernel_.launch ||
           Geometry(kernel_.launch(config), kernel_.size_names, config).allows(kernel_.size);
  };
  std::vector<std::uint64_t> numbers;
  Config current = config(0);
  std::vector<std::size_t> dials(kernel_.knobs.size());
  for (std::uint64_t number = 0; number < count_ && numbers.size() < limit; ++number) {
    if ((!kernel_.is_valid || kernel_.is_valid(current)) && suits_size(current)) numbers.push_back(number);
    for (std::size_t knob = dials.size(); knob-- > 0;) {
      const std::vector<Value>& values = kernel_.knobs[knob].values;
      dials[knob] = (dials[knob] + 1) % values.size();
      current.values[knob].second = values[dials[knob]];
      if (dials[knob] != 0) break;
    }
  }
  return numbers;
}

std::uint64_t Combinations::number_of(const Config& admitted) const {
  std::uint64_t number = 0;
  for (std::size_t knob = 0; knob < strides_.size(); ++knob) {
    const std::vector<Value>& values = kernel_.knobs[knob].values;
    number += strides_[knob] * (std::ranges::find(values, admitted.values[knob].second) - values.begin());
  }
  return number;
}

std::optional<Config> Combinations::admit(const Config& stored) const {
  if (stored.values.size() != kernel_.knobs.size()) return std::nullopt;
  Config config;
  for (const Knob& knob : kernel_.knobs) {
    const auto setting =
        std::ranges::find_if(stored.values, [&](const auto& each) { return each.first == knob.name; });
    if (setting == stored.values.end() || std::ranges::count(knob.values, setting->second) == 0)
      return std::nullopt;
    config.values.push_back(*setting);
  }
  return !kernel_.is_valid || kernel_.is_valid(config) ? std::optional(config) : std::nullopt;
}

}  // namespace deltatune::custom
