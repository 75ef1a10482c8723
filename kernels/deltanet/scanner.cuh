#pragma once

#include "kernels/deltanet/formulas.cuh"
#include "kernels/tiles/prefetcher.cuh"
#include "kernels/tiles/select.cuh"
#include "kernels/tiles/warpgroup_mma.cuh"

namespace deltatune::kernels {

struct ChunkRange {
  int first, end;
};

DT_DEVICE ChunkRange chunks_of_segment(const Segments& segments, int chunks, int segment) {
  const int length = segments.length(chunks);
  return {segment * length, smaller(chunks, (segment + 1) * length)};
}

/// Carries one head's state through a run of chunks, on mma.sync or wgmma.
///
/// Everything is transposed: a warp holds 16 value columns of the state as the rows of a register tile, in
/// f32 from first chunk to last. Value columns never mix, so each MMA's accumulator is the next one's A
/// fragment in the same thread, and only K, Q, V and the chunk's record come from shared memory.
template <ScanShape shape>
class Scanner {
  static constexpr int chunk = shape.chunk;
  static constexpr auto shared = shape.shared();
  static constexpr auto layout = shape.stage();
  using Cores = Select<shape.wgmma != 0, WarpgroupMma, WarpMma>;
  using Prefetcher =
      Select<shape.wgmma != 0, TmaPrefetcher<shape.stages>, ThreadPrefetcher<shape.stages, shape.threads()>>;

 public:
  Accumulator<delta_dim> state{};

  DT_DEVICE Scanner(const ScanParams& params, const DeltaSequence<shape.heads>& sequence, int head,
                    int j_split)
      : params_(params),
        first_chunk_(sequence.normalised_row(0) / chunk),
        head_(head),
        first_value_(j_split * shape.width()),
        prefetcher_(shared.landed) {
    if (shape.wgmma != 0 && thread_index() == 0) {
      prefetch_map(params.normalised);
      prefetch_map(params.mixing);
    }
  }

  /// This warp's first value column: within the block's tiles, and within the head.
  [[nodiscard]] DT_DEVICE int local_value() const { return warp_ * warp_rows; }
  [[nodiscard]] DT_DEVICE int value() const { return first_value_ + local_value(); }

  /// Without values, V counts as zero.
  DT_DEVICE void begin(ChunkRange range, bool with_values) {
    range_ = range;
    with_values_ = with_values;
    DT_UNROLL
    for (int step = 0; step < shape.stages; ++step) prefetch(step);
  }

  /// Advances the state over the range's chunk number `step`, and hands its outputs O^T to `emit`:
  ///
  ///     U = (D * T) B (V - e^c K S)      O = s e^c Q S + s (D * Q K^T) U      S = e^c_C S + K^T e^(c_C - c)
  ///     U
  ///
  /// `meanwhile` runs while the first MMAs do. A block barrier follows `emit`.
  template <class Meanwhile, class Emit>
  DT_DEVICE void advance(int step, Meanwhile meanwhile, Emit emit) {
    const Stage in = stage(step);
    const auto from_start = [&](int pair) { return load_two(in.decays + column_of_pair(pair)); };
    const auto to_end = [&](int pair) { return load_two(in.decays + chunk + column_of_pair(pair)); };
    Accumulator<chunk> sums;
    Accumulator<chunk> out;

    Fragment<delta_dim> s = rounded(state);
    prefetcher_.wait(step);
    const float chunk_decay = in.decays[chunk - 1];
    state.update([&](Float2 pair, int) { return pair * chunk_decay; });
    // mma.sync is synchronous, so nothing overlaps, and more registers are free before the MMAs than after.
    if constexpr (shape.wgmma == 0) meanwhile();
    Cores::template multiply<OperandLayout::n_by_k>(Into::fresh, sums, s, in.k);
    if constexpr (shape.outputs != 0)
      Cores::template multiply<OperandLayout::n_by_k>(Into::fresh, out, s, in.q);
    if constexpr (shape.wgmma != 0) meanwhile();
    const Fragment<chunk> v =
        with_values_ ? load_fragment<chunk, true>(in.v.from(0, local_value())) : Fragment<chunk>{};
    Cores::template wait<shape.outputs>(sums);

    Fragment<chunk> error =
        fragment_of<chunk>([&](int i) { return unpack(v.pairs[i]) - sums.pair(i) * from_start(i); });
    Cores::template multiply<OperandLayout::k_by_n, Zeros::past_diagonal>(Into::fresh, sums, error,
                                                                          in.mixing);
    if constexpr (shape.outputs != 0) {
      Cores::template wait<1>(out);
      out.update([&](Float2 pair, int i) { return pair * (from_start(i) * query_scale); });
    }
    Cores::template wait<0>(sums);

    Fragment<chunk> u = rounded(sums);
    if constexpr (shape.outputs != 0) {
      Cores::template multiply<OperandLayout::n_by_k, Zeros::past_diagonal>(Into::add, out, u,
                                                                            in.mixing.from(0, chunk));
    }
    Fragment<chunk> decayed_u = fragment_of<chunk>([&](int i) { return sums.pair(i) * to_end(i); });
    Cores::template multiply<OperandLayout::k_by_n>(Into::add, state, decayed_u, in.k);
    if constexpr (shape.outputs != 0) {
      Cores::template wait<1>(out);
      emit(out);
    }
    Cores::template wait<0>(state);

    sync_block();
    prefetch(step + shape.stages);
  }

 private:
  struct Stage {
    SharedTile k, v, mixing, q;
    float* decays;
  };

  static DT_DEVICE Stage stage(u32 step) {
    const int slot = step % shape.stages;
    const auto tile = [&](int offset) {
      return tile_at(shared.pipeline + slot * layout.bytes + offset, chunk);
    };
    return {tile(layout.k), tile(layout.v), tile(layout.mixing), tile(layout.q),
            shared_at<float>(shared.decays) + slot * 2 * chunk};
  }

  DT_DEVICE void prefetch(int step) const {
    constexpr DeltaHeads heads = shape.heads;
    const int index = range_.first + step;
    const int bytes = layout.bytes + 2 * chunk * 4 - (with_values_ ? 0 : chunk * shape.width() * 2);
    prefetcher_.fill(step, index < range_.end, bytes, [&](auto load) {
      const Stage to = stage(step);
      const int token = (first_chunk_ + index) * chunk;
      const int record = (first_chunk_ + index) * heads.values + head_;
      const TileSource rows{params_.normalised, params_.mixer.normalised, heads.channels()};
      const TileSource mixing{params_.mixing, params_.records.mixing, 2 * chunk};
      load.template floats<2 * chunk>(to.decays, params_.records.decays + i64{record} * 2 * chunk);
      load.template tile<chunk, delta_dim>(to.k, rows, token, heads.k(head_));
      load.template tile<chunk, shape.mixing_columns()>(to.mixing, mixing, record * chunk, 0);
      if constexpr (shape.outputs != 0)
        load.template tile<chunk, delta_dim>(to.q, rows, token, heads.q(head_));
      if (with_values_)
        load.template tile<chunk, shape.width()>(to.v, rows, token, heads.v(head_) + first_value_);
    });
  }

  const ScanParams& params_;
  int first_chunk_;
  int head_;
  int first_value_;
  int warp_ = warp_index();
  Prefetcher prefetcher_;
  ChunkRange range_{};
  bool with_values_ = true;
};

}  // namespace deltatune::kernels
