#include <algorithm>

#include "runtime/reference/mixers.hpp"

namespace deltatune::reference {
namespace {

/// RoPE on the first channels. The angle is rounded to f32, as it was when the model was trained.
void rotate(const ModelShape& shape, std::size_t position, Vector head) {
  const std::size_t pairs = shape.rotary_dim / 2;
  for (std::size_t i = 0; i < pairs; ++i) {
    const float exponent = static_cast<float>(i) / static_cast<float>(pairs);
    const float frequency = 1 / std::pow(static_cast<float>(shape.rope_theta), exponent);
    const float angle = static_cast<float>(position) * frequency;
    const float x = head[i], y = head[pairs + i];
    head[i] = x * std::cos(angle) - y * std::sin(angle);
    head[pairs + i] = y * std::cos(angle) + x * std::sin(angle);
  }
}

/// Calls `visit(first token, rows)` for each page of the first `visible` rows of one of the cache's matrices.
template <class Visit>
void for_each_page(const KvCache& cache, std::size_t matrix, std::size_t visible, Visit visit) {
  const KvFormat& format = cache.layout.kv_format;
  const std::size_t page = cache.layout.page_tokens;
  std::vector<float> decoded;
  for (std::size_t first = 0; first < visible; first += page) {
    const std::size_t count = std::min(page, visible - first) * format.channels;
    if (format.type == DataType::f32) {
      visit(first, ConstVector(reinterpret_cast<const float*>(cache.row(matrix, first)), count));
    } else {
      decoded.resize(count);
      format.decode(cache.row(matrix, first), decoded);
      visit(first, decoded);
    }
  }
}

/// softmax(K q / sqrt(d)) V over the first `visible` rows of two of the cache's matrices. `out` starts as
/// zeros.
void attend(ConstVector query, const KvCache& cache, std::size_t keys, std::size_t values,
            std::size_t visible, Vector out) {
  const std::size_t dim = query.size();
  std::vector<float> scores(visible);
  for_each_page(cache, keys, visible, [&](std::size_t first, ConstVector rows) {
    multiply(rows.data(), query, Vector(scores).subspan(first, rows.size() / dim));
  });
  const float scale = 1 / std::sqrt(static_cast<float>(dim));
  const float largest = *std::max_element(scores.begin(), scores.end());
  double total = 0;
  for_each_page(cache, values, visible, [&](std::size_t first, ConstVector rows) {
    for (std::size_t row = 0; row < rows.size() / dim; ++row) {
      const float weight = std::exp((scores[first + row] - largest) * scale);
      blend(out, 1, weight, piece(rows, row, dim));
      total += weight;
    }
  });
  for (float& value : out) value /= static_cast<float>(total);
}

}  // namespace

Rows attention(const ModelShape& shape, const AttentionTensors& weights, const Rows& input,
               const KvCache& cache) {
  const std::size_t query_heads = shape.query_heads, kv_heads = shape.kv_heads, dim = shape.attention_dim;

  Rows keys = project(input, weights.key);
  const Rows values = project(input, weights.value);
  const std::vector<float> key_scales = norm_scales(weights.key_norm);
  for (std::size_t t = 0; t < input.count; ++t) {
    const std::size_t position = cache.length + t;
    for (std::size_t head = 0; head < kv_heads; ++head) {
      const Vector key = piece(keys[t], head, dim);
      rms_norm(key, key_scales, shape.norm_epsilon);
      rotate(shape, position, key);
      cache.layout.kv_format.encode(key, cache.row(head, position));
      cache.layout.kv_format.encode(piece(values[t], head, dim), cache.row(kv_heads + head, position));
    }
  }

  Rows queries_and_gates = project(input, weights.query);
  const std::vector<float> query_scales = norm_scales(weights.query_norm);
  Rows mixed(input.count, query_heads * dim);
  const std::size_t cost = 2 * mixed.values.size() * (cache.length + input.count);
  share_out(query_heads * input.count, cost, [&](std::size_t task) {
    const std::size_t head = task / input.count, t = task % input.count;
    const std::size_t kv_head = head / (query_heads / kv_heads), position = cache.length + t;
    const Vector query = piece(queries_and_gates[t], 2 * head, dim);
    const ConstVector gate = piece(queries_and_gates[t], 2 * head + 1, dim);
    const Vector out = piece(mixed[t], head, dim);
    rms_norm(query, query_scales, shape.norm_epsilon);
    rotate(shape, position, query);
    attend(query, cache, kv_head, kv_heads + kv_head, position + 1, out);
    for (std::size_t i = 0; i < dim; ++i) out[i] *= sigmoid(gate[i]);
  });
  return project(mixed, weights.out);
}

}  // namespace deltatune::reference
