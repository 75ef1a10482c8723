#include "runtime/state/fingerprint.hpp"

#include <fmt/core.h>

#include "runtime/model/layout.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune {
namespace {

constexpr std::size_t largest_read_whole = 1 << 20;
constexpr std::size_t sampled_runs = 64;
constexpr std::size_t run_values = 1024;

std::string hash_of_values(const Tensor& tensor) {
  const bool whole = tensor.size() <= largest_read_whole;
  const std::size_t runs = whole ? 1 : sampled_runs;
  const std::size_t length = whole ? tensor.size() : run_values;
  std::vector<float> sample(runs * length);
  for (std::size_t run = 0; run < runs; ++run) {
    const std::size_t start = (tensor.size() - length) * run / (sampled_runs - 1);
    tensor.read(start, {&sample[run * length], length});
  }
  return hash_of({reinterpret_cast<const char*>(sample.data()), sample.size() * sizeof(float)});
}

}  // namespace

std::string fingerprint_of(const Checkpoint& checkpoint) {
  const ModelShape& shape = checkpoint.shape;
  // The tensors' extents imply the rest of the shape.
  std::string facts = fmt::format("{} {:.5e} {:.5e}", shape.rotary_dim, shape.rope_theta, shape.norm_epsilon);
  if (shape.interleaved_heads) facts += " interleaved";
  for (const Tensor* tensor : tensors_of(checkpoint)) {
    facts += fmt::format(" {}x{} {}", tensor->rows, tensor->columns, hash_of_values(*tensor));
  }
  return hash_of(facts);
}

}  // namespace deltatune
