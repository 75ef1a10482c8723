#pragma once

#include <bit>

namespace deltatune {

constexpr int power_of_two_from(int count) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(count)));
}

}  // namespace deltatune
