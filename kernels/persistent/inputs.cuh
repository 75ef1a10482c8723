// Every block gathers a projection's whole input from the mailboxes into shared memory, and applies the norm
// or gate before the GEMV. Norm weights have a long latency, so they are loaded before the polling starts.
#pragma once

#include "kernels/attention/rows.cuh"
#include "kernels/deltanet/formulas.cuh"
#include "kernels/persistent/mailbox.cuh"
#include "kernels/persistent/weight_stream.cuh"

namespace deltatune::kernels {

template <PersistentStep config>
class StepInput {
  static constexpr StepShape shape = config.shape;

 public:
  static DT_DEVICE Half* values() { return shared_at<Half>(config.shared().input); }

  template <int width>
  static DT_DEVICE void collect_plain(const Half* row) {
    Packed mail[rounds(width)];
    collect(mail, [&](int round) { return mailbox<width>(row, round); });
    DT_UNROLL
    for (int round = 0; round < rounds(width); ++round) {
      if (column(round) < width) keep(column(round), mail[round]);
    }
    sync_workers();
  }

  /// Applies the RMS norm's weights, and returns 1 / rms for the caller to apply to the results.
  static DT_DEVICE float collect_residual(const Half* row, const Norm& norm) {
    constexpr int count = rounds(shape.hidden);
    Vector weights[count];
    DT_UNROLL
    for (int round = 0; round < count; ++round)
      weights[round] = load(norm.scale + smaller(column(round), shape.hidden - vector_size));
    Packed mail[count];
    collect(mail, [&](int round) { return mailbox<shape.hidden>(row, round); });

    float squares = 0;
    DT_UNROLL
    for (int round = 0; round < count; ++round) {
      const Vector x = widen(mail[round]);
      squares += dot(x, x);
      if (column(round) < shape.hidden) keep(column(round), narrow(x * weights[round]));
    }
    auto* of_warps = shared_at<float>(config.shared().squares);
    squares = sum_lanes(squares);
    if (lane_index() == 0) of_warps[thread_index() / warp_size] = squares;
    sync_workers();
    const Vector all = load(of_warps);
    return inverse_rms<1>(dot(all, vector_of([](int) { return 1.0F; })), shape.hidden, norm.epsilon);
  }

  /// A head's output comes from several blocks, so its gated norm is applied by the blocks that read it.
  static DT_DEVICE void collect_deltanet(const DeltaMixer& mixer) {
    constexpr DeltaHeads heads = shape.deltanet;
    constexpr int count = rounds(heads.out_width());
    const Vector weights = gated_norm_weights(mixer.weights);
    Packed mail[2 * count];
    collect(mail, [&](int i) {
      return mailbox<heads.out_width()>(i % 2 == 0 ? mixer.out : mixer.projected + heads.z(0), i / 2);
    });
    DT_UNROLL
    for (int round = 0; round < count; ++round) {
      const int at = column(round);
      const Vector normed =
          gated_norm(weights, mixer.weights.epsilon, widen(mail[2 * round]), widen(mail[2 * round + 1]));
      if (at < heads.out_width())
        keep(out_column(mixer, heads, at / delta_dim) + at % delta_dim, narrow(normed));
    }
    sync_workers();
  }

  /// A warp merges the key splits of a head, with one lane computing each split's weight, and applies the
  /// gate.
  static DT_DEVICE void collect_attention(const AttentionMixer& mixer, const Half* totals) {
    constexpr int splits = shape.key_splits;
    const int channel = lane_index() * vector_size;
    for (int head = thread_index() / warp_size; head < shape.attention.queries;
         head += PersistentStep::warps) {
      Packed mail[splits + 2];
      collect(mail, [&](int i) -> const Half* {
        if (i < splits) return mixer.out + (head * splits + i) * attention_dim + channel;
        if (i == splits) return totals + (head * splits + lane_index() % splits) * vector_size;
        return mixer.projected + AttentionHeads::gate(head) + channel;
      });
      const Float2 own = unpack(mail[splits].pairs[0]);
      const float weight = own.y * fast_exp2((own.x - max_lanes<splits>(own.x)) * score_scale);
      Vector sums{};
      DT_UNROLL
      for (int split = 0; split < splits; ++split) sums = sums + widen(mail[split]) * shuffle(weight, split);
      keep(head * attention_dim + channel,
           narrow(sums * fast_reciprocal(sum_lanes<splits>(weight)) * sigmoid(widen(mail[splits + 1]))));
    }
    sync_workers();
  }

 private:
  static constexpr int span = PersistentStep::workers * vector_size;
  static constexpr int rounds(int width) { return ceil_div(width, span); }
  static DT_DEVICE int column(int round) { return round * span + thread_index() * vector_size; }
  static DT_DEVICE void keep(int column, const Packed& x) { store(values() + column, sorted(x)); }

  template <int width>
  static DT_DEVICE const Half* mailbox(const Half* row, int round) {
    return column(round) < width ? row + column(round) : nullptr;
  }
};

}  // namespace deltatune::kernels
