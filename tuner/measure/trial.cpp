#include "tuner/measure/trial.hpp"

#include <array>

namespace deltatune {

std::string_view name_of(Fault fault) {
  constexpr std::array names{"none",           "not_compiled", "refused",   "wrong",        "not_finite",
                             "not_repeatable", "crashed",      "timed_out", "out_of_bounds"};
  return names.at(static_cast<std::size_t>(fault));
}

}  // namespace deltatune
