// QK norm and RoPE, with one warp per head.
#pragma once

#include "kernels/attention/rows.cuh"

namespace deltatune::kernels {

DT_DEVICE Vector head_norm(const Packed& packed, const Vector& weights, float epsilon) {
  const Vector x = widen(packed);
  return x * inverse_rms(dot(x, x), attention_dim, epsilon) * weights;
}

/// RoPE rotates channel i with channel i + rotary_dim / 2, which another lane holds.
template <int rotary_dim>
class Rope {
  static constexpr int lanes_apart = rotary_dim / 2 / vector_size;

 public:
  DT_DEVICE Rope(const double* turns_per_position, int position) {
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

}  // namespace deltatune::kernels
