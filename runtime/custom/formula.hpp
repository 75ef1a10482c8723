#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "deltatune/kernel.hpp"

namespace deltatune::custom {

using SizeView = std::span<const std::int64_t>;

/// A function of a problem's size. A size past the last one counts as 1, and a comparison gives 1 or 0.
using Formula = std::function<double(SizeView)>;

/// Reads Python's arithmetic, comparisons and logic on the names of sizes and knobs. Anything else is bad
/// input.
Formula parse_formula(const std::string& text, const std::vector<std::string>& size_names,
                      const Config& knobs);

}  // namespace deltatune::custom
