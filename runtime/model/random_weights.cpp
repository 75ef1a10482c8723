#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <random>

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/layout.hpp"
#include "runtime/model/random_blocks.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

using Bf16 = std::uint16_t;
using Pool = std::unique_ptr<Bf16[]>;  // NOLINT(*-avoid-c-arrays): a vector would first zero gigabytes.

/// Between the starts of two matrices in a pool: 16-byte aligned, and no multiple of a row.
constexpr std::size_t matrix_spacing = std::size_t{8} * 1031;

Pool allocate_pool(std::size_t size) { return Pool(new Bf16[size]); }

template <class Distribution>
Pool draw(std::size_t size, Distribution distribution, std::mt19937& random) {
  std::vector<float> values(size);
  for (float& value : values) value = distribution(random);
  Pool pool = allocate_pool(size);
  narrow(values, DataType::bf16, pool.get());
  return pool;
}

/// Some heads forget within a few tokens and some remember for thousands, and no norm weight is trivial,
/// so that a kernel which drops old state or a weight gives a wrong answer.
Pool draw_vector(const Tensor& tensor, std::mt19937& random) {
  using Uniform = std::uniform_real_distribution<float>;
  if (tensor.name.ends_with("A_log"))
    return draw(tensor.size(), Uniform(std::log(0.02F), std::log(8.0F)), random);
  if (tensor.name.ends_with("dt_bias")) return draw(tensor.size(), Uniform(-7.0F, 0.0F), random);
  const float mean = tensor.name.ends_with("linear_attn.norm.weight") ? 1.0F : 0.0F;
  return draw(tensor.size(), std::normal_distribution(mean, 0.1F), random);
}

bool is_vector(std::string_view name) {
  return name.find("norm") != std::string_view::npos || name.ends_with("A_log") || name.ends_with("dt_bias");
}

bool is_convolution(std::string_view name) { return name.ends_with("conv1d.weight"); }

bool has_row_per_token(std::string_view name) {
  return name.ends_with("embed_tokens.weight") || name.ends_with("lm_head.weight");
}

/// A GEMM keeps the magnitude of its input, or shrinks it on the way into the residual stream.
/// What the layers add has a part common to all tokens, which would favour some experts. A large embedding
/// outweighs it, so that varied tokens use the experts evenly.
float deviation_of(const Tensor& matrix, const ModelShape& shape) {
  const std::string_view name = matrix.name;
  if (is_convolution(name)) return 0.4F;
  if (name.ends_with("embed_tokens.weight") && shape.experts > 0 && !shape.tied_head) return 1;
  if (has_row_per_token(name)) return 0.03F;
  const bool feeds_residual = name.ends_with("out_proj.weight") || name.ends_with("o_proj.weight") ||
                              name.ends_with("down_proj.weight");
  return (feeds_residual ? 0.02F : 1.0F) / std::sqrt(static_cast<float>(matrix.columns));
}

/// Normal values at the speed of a copy: each run pairs the magnitudes at one place in a small table with
/// the signs at another, so runs do not repeat.
Pool draw_many(std::size_t size, float deviation, std::mt19937& random) {
  constexpr std::size_t run = 1 << 14;
  constexpr std::size_t places = 1 << 15;
  const std::normal_distribution normal(0.0F, deviation);
  if (size <= places + run) return draw(size, normal, random);

  const Pool table = draw(places + run, normal, random);
  std::vector<std::size_t> choices((size + run - 1) / run);
  for (std::size_t& choice : choices) choice = random();
  Pool pool = allocate_pool(size);
  parallel_for(choices.size(), [&](std::size_t index) {
    const Bf16* magnitudes = &table[choices[index] % places];
    const Bf16* signs = &table[choices[index] / places % places];
    Bf16* out = &pool[index * run];
    const std::size_t count = std::min(run, size - index * run);
    for (std::size_t i = 0; i < count; ++i) out[i] = (magnitudes[i] & 0x7fffU) | (signs[i] & 0x8000U);
  });
  return pool;
}

void point_at(Tensor& tensor, const Bf16* values) {
  tensor.type = WeightType::bf16;
  tensor.data = reinterpret_cast<const std::byte*>(values);
}

struct Pools {
  std::vector<Pool> numbers;
  std::vector<std::vector<std::byte>> blocks;
};

/// Matrices of one distribution are shifted views of one pool, so even 27B takes only 3 GB.
Pool share_numbers(const std::vector<Tensor*>& matrices, float deviation, std::mt19937& random) {
  std::size_t largest = 0;
  for (const Tensor* matrix : matrices) largest = std::max(largest, matrix->size());
  Pool pool = draw_many(largest + (matrices.size() - 1) * matrix_spacing, deviation, random);
  for (std::size_t i = 0; i < matrices.size(); ++i) point_at(*matrices[i], &pool[i * matrix_spacing]);
  return pool;
}

/// The same for matrices of one type. A large vocabulary goes round the same rows again.
std::vector<std::byte> share_blocks(const std::vector<Tensor*>& matrices, float deviation,
                                    std::mt19937& random) {
  constexpr std::size_t token_rows = 16381, spacing_blocks = 1031;
  const WeightType type = matrices.front()->type;
  const std::size_t block_bytes = block_size(type).bytes;
  std::size_t largest = 0;
  for (Tensor* matrix : matrices) {
    const bool repeats = has_row_per_token(matrix->name) && matrix->rows > token_rows;
    for (std::size_t row = 0; repeats && row < matrix->rows; ++row)
      matrix->row_order.push_back(row % token_rows);
    largest = std::max(largest, (repeats ? token_rows : matrix->rows) * matrix->row_bytes());
  }
  auto pool =
      random_blocks(type, largest / block_bytes + matrices.size() * spacing_blocks, deviation, random());
  for (std::size_t i = 0; i < matrices.size(); ++i)
    matrices[i]->data = &pool[i * spacing_blocks * block_bytes];
  return pool;
}

/// `has_types` says that the matrices have those of a mix.
std::shared_ptr<Pools> draw_tensors(const std::vector<Tensor*>& tensors, const ModelShape& shape,
                                    bool has_types) {
  auto pools = std::make_shared<Pools>();
  std::mt19937 random;  // NOLINT(cert-*): the same weights every time.

  std::map<float, std::vector<Tensor*>> plain;
  std::map<std::pair<WeightType, float>, std::vector<Tensor*>> typed;
  for (Tensor* tensor : tensors) {
    if (is_vector(tensor->name)) {
      point_at(*tensor, pools->numbers.emplace_back(draw_vector(*tensor, random)).get());
    } else if (is_convolution(tensor->name) || (!has_types && tensor->type == WeightType::bf16)) {
      plain[deviation_of(*tensor, shape)].push_back(tensor);
    } else {
      typed[{tensor->type, deviation_of(*tensor, shape)}].push_back(tensor);
    }
  }
  for (const auto& [deviation, matrices] : plain)
    pools->numbers.push_back(share_numbers(matrices, deviation, random));
  for (const auto& [kind, matrices] : typed)
    pools->blocks.push_back(share_blocks(matrices, kind.second, random));
  return pools;
}

MtpBlock random_mtp_block(const ModelShape& shape) {
  MtpBlock block = lay_out_mtp_block(shape, random_mtp_types(shape));
  block.storage = draw_tensors(tensors_of_block(block), shape, block.types.layer.has_value());
  return block;
}

}  // namespace

MtpTypes random_mtp_types(const ModelShape& shape) {
  const auto last = std::find(shape.layers.rbegin(), shape.layers.rend(), LayerKind::attention);
  if (shape.types.layers.empty() || last == shape.layers.rend()) return {};
  const LayerTypes& layer = shape.types.layers.at(shape.layers.rend() - last - 1);
  return {is_in_gguf(layer.out) ? layer.out : WeightType::bf16, layer};
}

Checkpoint random_checkpoint(const ModelShape& shape) {
  Checkpoint checkpoint = lay_out(shape, "model.");
  checkpoint.storage = draw_tensors(tensors_of(checkpoint), shape, !shape.types.layers.empty());
  if (shape.tied_head) checkpoint.head = checkpoint.embedding;
  checkpoint.open_mtp_block = [shape] { return random_mtp_block(shape); };
  if (shape.mtp) checkpoint.mtp = checkpoint.open_mtp_block();
  return checkpoint;
}

}  // namespace deltatune
