#include "tuner/custom/agreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "runtime/support/data_type.hpp"
#include "runtime/support/parallel.hpp"
#include "tuner/measure/trial.hpp"

namespace deltatune::custom {
namespace {

constexpr std::size_t block_bytes = 1 << 18;

using Numbers = std::vector<double>;

template <class T>
Numbers read_as(std::string_view bytes) {
  Numbers numbers(bytes.size() / sizeof(T));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    T value;
    std::memcpy(&value, &bytes[i * sizeof(T)], sizeof(T));
    numbers[i] = static_cast<double>(value);
  }
  return numbers;
}

template <DataType type>
Numbers read_halves(std::string_view bytes) {
  std::vector<float> numbers(bytes.size() / 2);
  widen(type, bytes.data(), numbers);
  return {numbers.begin(), numbers.end()};
}

struct Traits {
  std::size_t size;
  Numbers (*read)(std::string_view);

  /// How far another order of a long sum may move a value, as a share of it and of a typical one. 0 for
  /// integers.
  double slack = 0;
};

const Traits& traits_of(Element element) {
  static constexpr std::array<Traits, 12> all{{{1, read_as<std::uint8_t>},
                                               {1, read_as<std::int8_t>},
                                               {2, read_as<std::uint16_t>},
                                               {2, read_as<std::int16_t>},
                                               {4, read_as<std::uint32_t>},
                                               {4, read_as<std::int32_t>},
                                               {8, read_as<std::uint64_t>},
                                               {8, read_as<std::int64_t>},
                                               {2, read_halves<DataType::f16>, 4e-3},
                                               {2, read_halves<DataType::bf16>, 2e-2},
                                               {4, read_as<float>, 1e-4},
                                               {8, read_as<double>, 1e-11}}};
  return all.at(static_cast<std::size_t>(element));
}

double root_mean_square(const Traits& traits, std::string_view values) {
  double sum = 0, count = 0;
  for (std::size_t start = 0; start < values.size(); start += block_bytes) {
    for (const double value : traits.read(values.substr(start, block_bytes))) {
      if (!std::isfinite(value)) continue;
      sum += value * value;
      ++count;
    }
  }
  return count == 0 ? 0 : std::sqrt(sum / count);
}

struct Difference {
  std::size_t index;
  double value, other;
};

/// The first value that is not the other's bit for bit, and that `matters`. With no other, each meets a zero.
template <class Matters>
std::optional<Difference> first_difference(const Traits& traits, std::string_view result,
                                           std::string_view other, const Matters& matters) {
  std::vector<std::optional<Difference>> found((result.size() + block_bytes - 1) / block_bytes);
  const std::string zeros(other.empty() ? block_bytes : 0, '\0');
  parallel_for(found.size(), [&](std::size_t block) {
    const std::string_view own = result.substr(block * block_bytes, block_bytes);
    const std::string_view theirs = other.empty() ? zeros : other.substr(block * block_bytes, block_bytes);
    if (own == theirs) return;
    const Numbers values = traits.read(own), others = traits.read(theirs);
    for (std::size_t i = 0; i < values.size() && !found[block]; ++i) {
      if (matters(values[i], others[i]) &&
          own.substr(i * traits.size, traits.size) != theirs.substr(i * traits.size, traits.size)) {
        found[block] = {block * block_bytes / traits.size + i, values[i], others[i]};
      }
    }
  });
  const auto first = std::ranges::find_if(found, [](const auto& each) { return each.has_value(); });
  return first == found.end() ? std::nullopt : *first;
}

Rejected not_finite(const Difference& difference, const std::string& name) {
  return {Fault::not_finite, fmt::format("value {} of {} is {}, or was not written", difference.index, name,
                                         std::abs(difference.value))};
}

}  // namespace

std::size_t size_of(Element element) { return traits_of(element).size; }

Expectation::Expectation(Element element, std::string_view values, const std::optional<Tolerance>& tolerance)
    : element_(element), values_(values), tolerance_(tolerance.value_or(Tolerance())) {
  const Traits& traits = traits_of(element);
  if (traits.slack == 0) {
    tolerance_.relative = 0;
  } else if (!tolerance) {
    tolerance_ = {traits.slack * root_mean_square(traits, values), traits.slack};
  }
}

void Expectation::enforce(std::string_view result, const std::string& name) const {
  const Traits& traits = traits_of(element_);
  const auto allowed = [&](double right) {
    return tolerance_.absolute + tolerance_.relative * std::abs(right);
  };
  // Large integers that differ can be equal as doubles.
  const bool exact = traits.slack == 0 && tolerance_.absolute < 1;
  const auto off = first_difference(traits, result, values_, [&](double value, double right) {
    if (!std::isfinite(right)) return !(std::isnan(right) && std::isnan(value));
    return exact || !(std::abs(value - right) <= allowed(right));
  });
  if (!off) return;
  if (!std::isfinite(off->value)) throw not_finite(*off, name);
  throw Rejected(Fault::wrong, fmt::format("value {} of {} is {:.9g}, and should be within {:.2g} of {:.9g}",
                                           off->index, name, off->value, allowed(off->other), off->other));
}

void refuse_new_nan(Element element, std::string_view result, std::string_view before,
                    const std::string& name) {
  const auto is_new_nan = [](double value, double earlier) {
    return std::isnan(value) && !std::isnan(earlier);
  };
  if (const auto off = first_difference(traits_of(element), result, before, is_new_nan))
    throw not_finite(*off, name);
}

}  // namespace deltatune::custom
