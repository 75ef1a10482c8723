#include "tuner/custom/failures.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace deltatune::custom {

Untunable explain_failures(const std::string& kernel, const std::vector<Measurement>& failures) {
  const auto like = [&](const Measurement& one) {
    return std::ranges::count(failures, one.rejection, &Measurement::rejection);
  };
  const Measurement& example = *std::ranges::max_element(failures, {}, like);
  const bool all_alike = like(example) == std::ssize(failures);
  const std::string knobs =
      example.config.values.empty() ? "it has no knobs" : "with " + example.config.describe();
  if (all_alike && example.rejection == "not_compiled") {
    return Untunable(fmt::format("kernel {} does not compile ({}):\n{}", kernel, knobs, example.detail));
  }
  if (all_alike && example.rejection == "wrong") {
    return Untunable(
        fmt::format("all {} candidates of {} that were tried give a wrong answer; check the answer, the "
                    "tolerance and the launch ({}: {})",
                    failures.size(), kernel, knobs, example.detail));
  }
  return Untunable(
      fmt::format("all {} candidates of {} that were tried are rejected, {} of them as {} ({}: {})",
                  failures.size(), kernel, like(example), example.rejection, knobs, example.detail));
}

}  // namespace deltatune::custom
