// Projected rows to packed queries and cache rows: RMS norm and RoPE for q and k, a copy for v. Without a
// buffer for queries, only the cache is written. A warp takes one token's KV head and the query heads that go
// with it.
#pragma once

#include "kernels/attention/rows.cuh"

namespace deltatune::kernels {

/// Channel i turns with channel i + rotary_dim / 2, which another lane holds.
template <int rotary_dim>
class Rotation {
  static constexpr int lanes_apart = rotary_dim / 2 / vector_size;

 public:
  DT_DEVICE Rotation(const double* turns_per_position, int position) {
    static_assert(rotary_dim / 2 <= warp_size && (lanes_apart & (lanes_apart - 1)) == 0);
    // In f32 the angle of a late position would be off by a hundredth of a radian.
    const double turns = turns_per_position[lane_index() % (rotary_dim / 2)] * position;
    const Float2 own = sine_and_cosine(static_cast<float>(turns - static_cast<int>(turns)));
    const int part = lane_index() / lanes_apart;
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) {
      const int pair = lane_index() % lanes_apart * vector_size + i;
      const float sine = shuffle(own.x, pair);
      const float cosine = shuffle(own.y, pair);
      sine_[i] = part == 0 ? -sine : part == 1 ? sine : 0;
      cosine_[i] = part < 2 ? cosine : 1;
    }
  }

  DT_DEVICE Vector operator()(const Vector& x) const {
    return x * cosine_ + vector_of([&](int i) { return shuffle_xor(x[i], lanes_apart); }) * sine_;
  }

 private:
  Vector sine_{}, cosine_{};
};

template <Rotate config>
DT_DEVICE void run(const AttentionMixer& mixer) {
  constexpr AttentionHeads heads = config.heads;
  const int task = block_x() * Rotate::warps + warp_index();
  const int token = task / heads.kv;
  const int channel = lane_index() * vector_size;
  const Rows<heads> rows{mixer, task % heads.kv};
  const Rotation<config.rotary_dim> rotate(mixer.weights.turns_per_position, rows.position + token);
  const KeyBlock cached = rows.key_block(rows.position + token, 1);
  Half* key = CachedHead(rows).keys(cached) + channel;
  Half* value = CachedHead(rows).values(cached) + channel;
  wait_for_previous_kernel();
  release_next_kernel();
  if (token * heads.group() >= rows.count) return;

  const Half* projected = mixer.projected + i64{rows.first_token + token} * heads.projected_width() + channel;
  const Packed k = load_packed(projected + heads.k(rows.kv_head));
  const Packed v = load_packed(projected + heads.v(rows.kv_head));
  Packed q[heads.group()] = {};
  DT_UNROLL
  for (int member = 0; member < heads.group(); ++member) {
    if (mixer.queries != nullptr) q[member] = load_packed(projected + heads.q(rows.head(member)));
  }

  const auto normed = [&](const Packed& packed, const float* weight) {
    const Vector x = widen(packed);
    return x * inverse_rms(dot(x, x), attention_dim, mixer.weights.epsilon) * load(weight + channel);
  };
  store(key, rotate(normed(k, mixer.weights.key_norm)));
  store(value, v);
  if (mixer.queries == nullptr) return;
  DT_UNROLL
  for (int member = 0; member < heads.group(); ++member) {
    store(rows.query(token * heads.group() + member) + channel,
          rotate(normed(q[member], mixer.weights.query_norm)));
  }
}

}  // namespace deltatune::kernels
