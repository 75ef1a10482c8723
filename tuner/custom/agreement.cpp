// Compares a kernel's output arrays with the expected ones, within a tolerance.
#include "tuner/custom/agreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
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

  /// How far reordering a long sum may move a value, relative to it and to a typical value. 0 for integers.
  double slack = 0;
};

const Traits& traits_of(Element element) {
  static constexpr std::array<Traits, 13> all{{{1, read_as<std::uint8_t>},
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
                                               {8, read_as<double>, 1e-11},
                                               {1, read_as<std::uint8_t>}}};
  return all.at(static_cast<std::size_t>(element));
}

/// The values whose magnitudes lie from one power of two up to the next.
struct Binade {
  double count = 0;
  double squares = 0;  ///< In units of that power, so that the sum cannot overflow.
};

constexpr int least_exponent = std::numeric_limits<double>::min_exponent - 1;
using Binades = std::array<Binade, std::numeric_limits<double>::max_exponent - least_exponent>;

/// Sentinels, such as a mask's -1e30, are large, all about alike, and far above all other values.
void drop_sentinels(Binades& binades) {
  constexpr int least_sentinel = 9 - least_exponent, widest = 2, gap = 3;
  const auto is_empty = [&](int first, int count) {
    return std::ranges::count(std::span(binades).subspan(first, count), 0, &Binade::count) == count;
  };
  for (int top = std::ssize(binades) - 1; top >= least_sentinel; --top) {
    if (is_empty(top, 1)) continue;
    const int first = is_empty(top - 1, 1) ? top : top + 1 - widest;
    if (!is_empty(first - gap, gap)) return;
    std::fill_n(&binades[first], top + 1 - first, Binade());
  }
}

/// The root mean square of the finite values, without the sentinels.
double typical_magnitude(const Traits& traits, std::string_view values) {
  Binades binades{};
  for (std::size_t start = 0; start < values.size(); start += block_bytes) {
    for (const double value : traits.read(values.substr(start, block_bytes))) {
      if (!std::isfinite(value)) continue;
      int exponent = least_exponent + 1;
      const double share = std::isnormal(value) ? 2 * std::frexp(value, &exponent) : 0;
      Binade& binade = binades[exponent - 1 - least_exponent];
      ++binade.count;
      binade.squares += share * share;
    }
  }
  drop_sentinels(binades);
  double count = 0, length = 0;
  for (int i = 0; i < std::ssize(binades); ++i) {
    count += binades[i].count;
    length = std::hypot(length, std::ldexp(std::sqrt(binades[i].squares), i + least_exponent));
  }
  return count == 0 ? 0 : length / std::sqrt(count);
}

struct Difference {
  std::size_t index;
  double value, other;
};

/// The first value that differs bitwise from `other`'s and that `matters`. An empty `other` counts as zeros.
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
    tolerance_ = {traits.slack * typical_magnitude(traits, values), traits.slack};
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
