#include "runtime/model/tensor.hpp"

#include <algorithm>

namespace deltatune {

void Tensor::read(std::size_t first, std::span<float> out) const {
  std::vector<float> whole_row;
  while (!out.empty()) {
    const std::size_t column = first % columns;
    const std::size_t count = std::min(columns - column, out.size());
    if (count == columns) {
      decode(type, row(first / columns), out.first(count));
    } else {
      whole_row.resize(columns);
      decode(type, row(first / columns), whole_row);
      std::copy_n(&whole_row[column], count, out.begin());
    }
    first += count;
    out = out.subspan(count);
  }
}

std::vector<float> Tensor::values() const {
  std::vector<float> all(size());
  read(0, all);
  return all;
}

}  // namespace deltatune
