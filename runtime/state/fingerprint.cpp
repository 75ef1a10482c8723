#include "runtime/state/fingerprint.hpp"

#include <fmt/format.h>

#include "runtime/model/layout.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

constexpr std::size_t largest_read_whole = 1 << 20;
constexpr std::size_t sampled_runs = 64;
constexpr std::size_t run_values = 1024;

std::string hash_of_sample(const Tensor& tensor) {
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

/// Quantised blocks are hashed as they are stored, which is many times faster than decoding them.
std::string hash_of_every_row(const Tensor& tensor) {
  constexpr std::size_t rows_per_task = 256;
  const bool is_quantised = block_size(tensor.type).weights > 1;
  std::vector<std::string> hashes((tensor.rows + rows_per_task - 1) / rows_per_task);
  parallel_for(hashes.size(), [&](std::size_t task) {
    std::vector<float> values(tensor.columns);
    std::vector<std::byte> blocks(bytes_of(tensor.type, tensor.columns));
    std::string row_hashes;
    for (std::size_t row = task * rows_per_task; row < std::min(tensor.rows, (task + 1) * rows_per_task);
         ++row) {
      is_quantised ? tensor.copy_blocks(row, blocks.data()) : decode(tensor.type, tensor.row(row), values);
      const auto bytes = is_quantised ? std::as_bytes(std::span(blocks)) : std::as_bytes(std::span(values));
      row_hashes += hash_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    }
    hashes[task] = hash_of(row_hashes);
  });
  return hash_of(
      fmt::format("{} {}", is_quantised ? static_cast<int>(tensor.type) : 0, fmt::join(hashes, "")));
}

std::string hash_of_model(const Checkpoint& checkpoint, std::string (*hash_of_tensor)(const Tensor&)) {
  const ModelShape& shape = checkpoint.shape;
  // The tensors' extents imply the rest of the shape.
  std::string facts = fmt::format("{} {:.5e} {:.5e}", shape.rotary_dim, shape.rope_theta, shape.norm_epsilon);
  if (shape.interleaved_heads) facts += " interleaved";
  if (shape.experts > 0) facts += fmt::format(" top {}", shape.experts_per_token);
  for (const Tensor* tensor : tensors_of(checkpoint)) {
    facts += fmt::format(" {}x{} {}", tensor->rows, tensor->columns, hash_of_tensor(*tensor));
  }
  return hash_of(facts);
}

}  // namespace

Fingerprint::Fingerprint(Checkpoint checkpoint) {
  const auto kept = std::make_shared<const Checkpoint>(std::move(checkpoint));
  whole_ = std::async(std::launch::deferred, [kept] { return hash_of_model(*kept, hash_of_every_row); });
  sampled_ = std::async(std::launch::deferred, [kept] { return hash_of_model(*kept, hash_of_sample); });
}

}  // namespace deltatune
