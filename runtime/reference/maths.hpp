#pragma once

#include <cmath>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "runtime/model/checkpoint.hpp"

namespace deltatune::reference {

using Vector = std::span<float>;
using ConstVector = std::span<const float>;

/// The `index`-th of the equal pieces that `whole` is made of.
template <class Whole>
auto piece(Whole&& whole, std::size_t index, std::size_t size) {
  return std::span(whole.data() + index * size, size);
}

/// One row a token.
struct Rows {
  Rows(std::size_t row_count, std::size_t row_width)
      : count(row_count), width(row_width), values(row_count * row_width) {}

  Vector operator[](std::size_t row) { return piece(values, row, width); }
  ConstVector operator[](std::size_t row) const { return piece(values, row, width); }

  std::size_t count, width;
  std::vector<float> values;
};

inline float sigmoid(float x) { return 1 / (1 + std::exp(-x)); }
inline float silu(float x) { return x * sigmoid(x); }
inline float softplus(float x) { return x > 20 ? x : std::log1p(std::exp(x)); }

float dot(ConstVector a, ConstVector b);

/// y = a y + b x
void blend(Vector y, float a, float b, ConstVector x);

/// out = matrix x, for a row-major matrix of out.size() by x.size().
void multiply(const float* matrix, ConstVector x, Vector out);

/// Each row times the transposed weight, which is widened a few rows at a time.
Rows project(const Rows& input, const Tensor& weight);

/// What an RMS norm scales by: one plus its stored weight.
std::vector<float> norm_scales(const Tensor& weight);

void rms_norm(Vector x, ConstVector scales, float epsilon);

/// Runs `work` for each index below `count`: in parallel, if `cost` multiplications in total make that
/// worthwhile.
void share_out(std::size_t count, std::size_t cost, const std::function<void(std::size_t)>& work);

}  // namespace deltatune::reference
