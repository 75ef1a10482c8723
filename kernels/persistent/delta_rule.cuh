// The DeltaNet mixer of one token, spread over the blocks of the persistent step.
#pragma once

#include "kernels/deltanet/key_share.cuh"
#include "kernels/persistent/mailbox.cuh"

namespace deltatune::kernels {

/// Some value rows of one head's state. Eight lanes share each. The constructor starts all the loads that do
/// not depend on the projection.
template <PersistentStep config>
class StatePiece {
  static constexpr DeltaHeads heads = config.shape.deltanet;
  static constexpr int rows = PersistentStep::workers / KeyShare::lanes;
  static_assert(PersistentStep::workers == 2 * delta_dim, "each thread convolves one channel of q or k");

 public:
  static constexpr int count = heads.values * delta_dim / rows;
  static constexpr int spare_tiles = 8;  ///< Weight tiles that it leaves registers for.

  DT_DEVICE StatePiece(const DeltaSequence<heads>& sequence, int index)
      : sequence_(sequence),
        head_(index * rows / delta_dim),
        row_(index * rows % delta_dim + thread_index() / KeyShare::lanes) {}

  DT_DEVICE void advance() {
    const DeltaMixer& mixer = sequence_.mixer;
    const int columns[] = {of_keys_.index, of_values_.index, heads.alpha(head_), heads.beta(head_)};
    Half mail[4];
    collect(mail, [&](int i) { return mixer.projected + columns[i]; });

    auto* q_and_k = shared_at<float>(config.shared().q_and_k);
    q_and_k[thread_index()] = of_keys_.convolved(mail[0]);
    const float v = of_values_.convolved(mail[1]);
    const Gates gates = gate_weights_.gates(mail[2], mail[3]);
    sync_workers();
    advance_rows(
        state_, q_and_k, gates, [&](int) { return v; },
        [&](int, float out) { post(mixer.out + head_ * delta_dim + row_, out); });
    if (!sequence_.read_only) state_[0].write(stored());
  }

 private:
  struct Channel {
    int index;
    Half taps[conv_taps];
    float conv_state[conv_taps - 1];

    DT_DEVICE Channel(const DeltaSequence<heads>& sequence, int channel) : index(channel) {
      DT_UNROLL
      for (int tap = 0; tap < conv_taps; ++tap) {
        taps[tap] = sequence.mixer.weights.conv[tap * heads.channels() + channel];
        if (tap < conv_taps - 1) conv_state[tap] = sequence.conv_state()[tap * heads.channels() + channel];
      }
    }

    [[nodiscard]] DT_DEVICE float convolved(Half newest) const {
      float sum = widen(newest) * widen(taps[conv_taps - 1]);
      DT_UNROLL
      for (int tap = 0; tap < conv_taps - 1; ++tap) sum += conv_state[tap] * widen(taps[tap]);
      return silu(sum);
    }
  };

  [[nodiscard]] DT_DEVICE float* stored() const { return sequence_.state(head_) + row_ * delta_dim; }

  const DeltaSequence<heads>& sequence_;
  int head_, row_;
  KeyShare state_[1] = {KeyShare::of(stored())};
  Channel of_keys_{
      sequence_, (thread_index() < delta_dim ? heads.q(head_) : heads.k(head_)) + thread_index() % delta_dim};
  Channel of_values_{sequence_, heads.v(head_) + row_};
  GateWeights gate_weights_ = GateWeights::of(sequence_.mixer.weights, head_);
};

/// Updates the convolution state. Call it after collecting every head's output: only then have all blocks
/// read the old state. The last threads do it, as they have the least to collect.
template <PersistentStep config>
DT_DEVICE void update_conv_state(const DeltaSequence<config.shape.deltanet>& sequence) {
  constexpr int channels = config.shape.deltanet.channels();
  const int vector = (PersistentStep::workers - 1 - thread_index()) * blocks_in_x() + block_x();
  if (vector >= channels / vector_size || sequence.read_only) return;
  float* conv_state = sequence.conv_state() + vector * vector_size;
  const Vector kept[] = {load(conv_state + channels), load(conv_state + 2 * channels)};
  Packed newest[1];
  collect(newest, [&](int) { return sequence.mixer.projected + vector * vector_size; });
  store(conv_state, kept[0]);
  store(conv_state + channels, kept[1]);
  store(conv_state + 2 * channels, widen(newest[0]));
}

}  // namespace deltatune::kernels
