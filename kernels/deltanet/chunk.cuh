#pragma once

#include "kernels/deltanet/formulas.cuh"

namespace deltatune::kernels {

/// Where one chunk of one value head lies in global memory.
template <DeltaHeads heads, int chunk>
struct HeadChunk {
  const ChunkParams& params;
  const DeltaSequence<heads>& sequence;
  int head;
  int index;

  [[nodiscard]] DT_DEVICE int first_token() const { return index * chunk; }
  [[nodiscard]] DT_DEVICE const Half* q() const { return rows() + heads.q(head); }
  [[nodiscard]] DT_DEVICE const Half* k() const { return rows() + heads.k(head); }
  [[nodiscard]] DT_DEVICE const Half* v() const { return rows() + heads.v(head); }
  [[nodiscard]] DT_DEVICE Gates gates(int token) const { return sequence.gates(first_token() + token)[head]; }
  [[nodiscard]] DT_DEVICE Half* mixing() const {
    return params.records.mixing + record() * 2 * chunk * chunk;
  }
  [[nodiscard]] DT_DEVICE float* decays() const { return params.records.decays + record() * 2 * chunk; }

 private:
  [[nodiscard]] DT_DEVICE const Half* rows() const { return sequence.normalised(first_token()); }
  [[nodiscard]] DT_DEVICE i64 record() const {
    return i64{sequence.normalised_row(first_token()) / chunk} * heads.values + head;
  }
};

/// A chunk's gates in shared memory, with the prefix sum of the log decay.
template <int chunk>
struct ChunkGates {
  float* summed;
  float* beta = summed + chunk;

  /// One warp fills this, and writes the chunk's record of decays.
  template <DeltaHeads heads>
  DT_DEVICE void gather(const HeadChunk<heads, chunk>& from) const {
    float* decays = from.decays();
    constexpr int rounds = ceil_div(chunk, warp_size);
    Gates own[rounds];
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const int token = round * warp_size + lane_index();
      own[round] = token < chunk ? from.gates(token) : Gates{};
    }
    float total = 0;
    DT_UNROLL
    for (Gates& gate : own) {
      gate.log2_decay = total + scan_lanes(gate.log2_decay, [](float a, float b) { return a + b; });
      total = shuffle(gate.log2_decay, warp_size - 1);
    }
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const int token = round * warp_size + lane_index();
      if (token >= chunk) break;
      summed[token] = own[round].log2_decay;
      beta[token] = own[round].beta;
      decays[token] = fast_exp2(own[round].log2_decay);
      decays[chunk + token] = fast_exp2(total - own[round].log2_decay);
    }
  }

  /// `value` decayed from token j to token i, or zero if j comes later. Selecting keeps 0 x inf out.
  [[nodiscard]] DT_DEVICE float decayed(float value, int i, int j) const {
    const float product = value * fast_exp2(summed[i] - summed[j]);
    return j <= i ? product : 0;
  }
};

}  // namespace deltatune::kernels
