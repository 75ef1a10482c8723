#include <algorithm>

#include "runtime/reference/mixers.hpp"

namespace deltatune::reference {
namespace {

/// The causal depthwise convolution with its SiLU. Leaves the last inputs in `history`, the convolution
/// state.
Rows convolve(const Rows& input, const Tensor& weight, Vector history) {
  const std::size_t taps = weight.columns;
  const std::vector<float> filters = weight.values();
  std::vector<float> window(history.begin(), history.end());
  window.insert(window.end(), input.values.begin(), input.values.end());

  Rows out(input.count, input.width);
  for (std::size_t t = 0; t < out.count; ++t) {
    for (std::size_t channel = 0; channel < out.width; ++channel) {
      float sum = 0;
      for (std::size_t tap = 0; tap < taps; ++tap) {
        sum += filters[channel * taps + tap] * window[(t + tap) * out.width + channel];
      }
      out[t][channel] = silu(sum);
    }
  }
  std::copy(window.end() - std::ssize(history), window.end(), history.begin());
  return out;
}

void l2_norm(Vector x) {
  constexpr float epsilon = 1e-6F;  // Fixed in the architecture, whatever rms_norm_eps is.
  const float inverse = 1 / std::sqrt(dot(x, x) + epsilon);
  for (float& value : x) value *= inverse;
}

struct TokenInputs {
  ConstVector query, key, value;
  float decay, beta;
};

/// One token of the gated delta rule, on a state held as [value][key].
void advance(Vector state, const TokenInputs& step, Vector out) {
  const std::size_t key_dim = step.key.size();
  const Vector recalled = out;
  multiply(state.data(), step.key, recalled);
  for (std::size_t j = 0; j < out.size(); ++j) {
    const float correction = step.beta * (step.value[j] - step.decay * recalled[j]);
    blend(piece(state, j, key_dim), step.decay, correction, step.key);
  }
  multiply(state.data(), step.query, out);
  const float scale = 1 / std::sqrt(static_cast<float>(key_dim));
  for (float& value : out) value *= scale;
}

}  // namespace

Rows deltanet(const ModelShape& shape, const DeltaNetTensors& weights, const Rows& input,
              DeltaNetState state) {
  const std::size_t key_heads = shape.key_heads, key_dim = shape.key_dim;
  const std::size_t value_heads = shape.value_heads, value_dim = shape.value_dim;

  Rows qkv = convolve(project(input, weights.qkv), weights.conv, state.history);
  for (std::size_t t = 0; t < qkv.count; ++t) {
    for (std::size_t head = 0; head < 2 * key_heads; ++head) l2_norm(piece(qkv[t], head, key_dim));
  }
  const Rows z = project(input, weights.z);
  const Rows beta = project(input, weights.beta);
  const Rows alpha = project(input, weights.alpha);
  const std::vector<float> a_log = weights.a_log.values();
  const std::vector<float> dt_bias = weights.dt_bias.values();
  const std::vector<float> scales = weights.norm.values();  // The one norm that does not add 1.

  Rows mixed(input.count, value_heads * value_dim);
  share_out(value_heads, 3 * mixed.values.size() * key_dim, [&](std::size_t head) {
    const std::size_t key_head = head / (value_heads / key_heads);
    for (std::size_t t = 0; t < input.count; ++t) {
      const TokenInputs step{
          .query = piece(qkv[t], key_head, key_dim),
          .key = piece(qkv[t], key_heads + key_head, key_dim),
          .value = piece(qkv[t].last(mixed.width), head, value_dim),
          .decay = std::exp(-std::exp(a_log[head]) * softplus(alpha[t][head] + dt_bias[head])),
          .beta = sigmoid(beta[t][head])};
      const Vector out = piece(mixed[t], shape.out_position(static_cast<int>(head)), value_dim);
      advance(piece(state.recurrent, head, value_dim * key_dim), step, out);
      rms_norm(out, scales, shape.norm_epsilon);
      const ConstVector gate = piece(z[t], head, value_dim);
      for (std::size_t j = 0; j < value_dim; ++j) out[j] *= silu(gate[j]);
    }
  });
  return project(mixed, weights.out);
}

}  // namespace deltatune::reference
