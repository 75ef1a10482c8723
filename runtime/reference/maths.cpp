#include "runtime/reference/maths.hpp"

#include <algorithm>

#include "runtime/support/parallel.hpp"

// The loader picks the clone that suits the processor, too early for ThreadSanitizer.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define DT_WIDE_VECTORS __attribute__((target_clones("fma", "default")))
#else
#define DT_WIDE_VECTORS
#endif

namespace deltatune::reference {

DT_WIDE_VECTORS float dot(ConstVector a, ConstVector b) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

DT_WIDE_VECTORS void blend(Vector y, float a, float b, ConstVector x) {
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = a * y[i] + b * x[i];
}

DT_WIDE_VECTORS void multiply(const float* matrix, ConstVector x, Vector out) {
  const std::size_t width = x.size();
  std::size_t row = 0;
  // Four rows at once, since a single sum would wait for its own last addition.
  for (; row + 4 <= out.size(); row += 4) {
    const float* rows = matrix + row * width;
    float a = 0, b = 0, c = 0, d = 0;
#pragma omp simd reduction(+ : a, b, c, d)
    for (std::size_t i = 0; i < width; ++i) {
      a += rows[i] * x[i];
      b += rows[width + i] * x[i];
      c += rows[2 * width + i] * x[i];
      d += rows[3 * width + i] * x[i];
    }
    out[row] = a;
    out[row + 1] = b;
    out[row + 2] = c;
    out[row + 3] = d;
  }
  for (; row < out.size(); ++row) out[row] = dot({matrix + row * width, width}, x);
}

Rows project(const Rows& input, const Tensor& weight) {
  constexpr std::size_t rows_per_task = 128;
  constexpr std::size_t rows_in_cache = 4;
  Rows out(input.count, weight.rows);
  const std::size_t tasks = (weight.rows + rows_per_task - 1) / rows_per_task;
  share_out(tasks, input.count * weight.size(), [&](std::size_t task) {
    std::vector<float> wide(rows_in_cache * weight.columns);
    const std::size_t end = std::min(weight.rows, (task + 1) * rows_per_task);
    for (std::size_t row = task * rows_per_task; row < end; row += rows_in_cache) {
      const std::size_t rows = std::min(rows_in_cache, end - row);
      weight.read(row * weight.columns, {wide.data(), rows * weight.columns});
      for (std::size_t t = 0; t < input.count; ++t)
        multiply(wide.data(), input[t], out[t].subspan(row, rows));
    }
  });
  return out;
}

std::vector<float> norm_scales(const Tensor& weight) {
  std::vector<float> scales = weight.values();
  for (float& scale : scales) scale += 1;
  return scales;
}

void rms_norm(Vector x, ConstVector scales, float epsilon) {
  const float inverse = 1 / std::sqrt(dot(x, x) / static_cast<float>(x.size()) + epsilon);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = x[i] * inverse * scales[i];
}

void share_out(std::size_t count, std::size_t cost, const std::function<void(std::size_t)>& work) {
  constexpr std::size_t cost_of_starting_threads = 1 << 20;
  if (cost > cost_of_starting_threads) return parallel_for(count, work);
  for (std::size_t index = 0; index < count; ++index) work(index);
}

}  // namespace deltatune::reference
