// A block's share of every weight, as one stream of tiles through a TMA pipeline. The stream depends on no
// result, so memory stays busy while the blocks wait for each other.
#pragma once

#include "kernels/arch/mma.cuh"
#include "kernels/persistent/launch.hpp"
#include "kernels/tiles/pipeline.cuh"

namespace deltatune::kernels {

/// With SwiGLU, each output has two rows of the weight: its gate and its up.
struct Extents {
  int inputs, outputs;
  int rows_per_output = 1;
};

/// The outputs of a projection that this block computes.
template <Extents extents>
struct OwnOutputs {
  int first = static_cast<u32>(extents.outputs * block_x()) / blocks_in_x();
  int outputs = static_cast<u32>(extents.outputs * (block_x() + 1)) / blocks_in_x() - first;

  [[nodiscard]] DT_DEVICE int rows() const { return extents.rows_per_output * outputs; }
  [[nodiscard]] DT_DEVICE i64 start_of(u32 row) const {
    return i64{extents.inputs} *
           (first + row / extents.rows_per_output + row % extents.rows_per_output * extents.outputs);
  }
};

/// Reorders a vector with its even pairs first, as `accumulate` needs.
DT_DEVICE Packed sorted(const Packed& x) { return {{x.pairs[0], x.pairs[2], x.pairs[1], x.pairs[3]}}; }

template <PersistentStep config>
class WeightStream {
  static constexpr int tile_rows = PersistentStep::tile_rows;
  static constexpr int tile_columns = PersistentStep::tile_columns;

 public:
  DT_DEVICE void init() const { pipeline_.init(PersistentStep::workers, PersistentStep::feeders); }

  /// Called by one thread of each producer warp, which loads its rows of every tile. Rows past the last are
  /// skipped.
  template <Extents extents>
  DT_DEVICE void produce(const Half* weight) {
    constexpr int own_rows = tile_rows / PersistentStep::feeders;
    const OwnOutputs<extents> share;
    const int feeder = warp_ - PersistentStep::warps;
    const int first = feeder * own_rows;
    const u32 ahead = (config.rows_in_flight + first) / tile_rows;
    for (int row = 0; row < share.rows(); row += tile_rows) {
      const int rows = larger(0, smaller(own_rows, share.rows() - row - first));
      for (int column = 0; column < extents.inputs; column += tile_columns, ++step_) {
        const int bytes = 2 * smaller(tile_columns, extents.inputs - column);
        if (step_ >= ahead) pipeline_.wait(step_ - ahead);
        Barrier& landed = pipeline_.claim(step_, rows * bytes);
        DT_UNROLL
        for (int i = 0; i < own_rows; ++i) {
          if (i < rows) {
            tma_stream_bytes(tile_row(first + i), weight + share.start_of(row + first + i) + column, bytes,
                             landed);
          }
        }
      }
    }
  }

  /// Writes to `sums` this warp's partial dot product of each row with `input`, whose vectors are `sorted`.
  /// `input` is valid only after `await_input`; before that, up to `early_tiles` are preloaded into
  /// registers.
  template <int early_tiles, Extents extents, class Await>
  DT_DEVICE void multiply(const OwnOutputs<extents>& share, const Half* input, float* sums,
                          Await await_input) {
    constexpr int across = ceil_div(extents.inputs, tile_columns);
    constexpr int early_bands = early_tiles / across;
    TilePart early[larger(1, early_bands * across)];
    DT_UNROLL
    for (int i = 0; i < early_bands * across; ++i)
      early[i] = i / across * tile_rows < share.rows() ? take(extents.inputs - i % across * tile_columns)
                                                       : TilePart{};
    await_input();

    DT_UNROLL
    for (int band = 0; band < early_bands; ++band)
      multiply_band<extents.inputs>(input, sums + band * tile_rows,
                                    [&](int tile) { return early[band * across + tile]; });
    for (int row = early_bands * tile_rows; row < share.rows(); row += tile_rows)
      multiply_band<extents.inputs>(input, sums + row,
                                    [&](int tile) { return take(extents.inputs - tile * tile_columns); });
  }

 private:
  static constexpr int span = PersistentStep::warps * PersistentStep::depth;

  /// A lane's share of a weight tile. Its quad holds one row.
  struct TilePart {
    Packed vectors[tile_columns / span];
  };

  [[nodiscard]] DT_DEVICE bool is_among(int columns, int first) const {
    return first + span <= columns || first + column_ < columns;
  }

  DT_DEVICE TilePart take(int columns) {
    TilePart part;
    pipeline_.wait(step_);
    DT_UNROLL
    for (int at = 0; at < tile_columns; at += span)
      part.vectors[at / span] =
          at < columns && is_among(columns, at) ? load_packed(tile_row(quad_) + at + column_) : Packed{};
    finish_shared_reads();
    pipeline_.release_by_thread(step_++);
    return part;
  }

  template <int inputs, class TileAt>
  DT_DEVICE void multiply_band(const Half* input, float* sums, TileAt tile_at) const {
    Float4 parts[2] = {};
    DT_UNROLL
    for (int first = 0; first < inputs; first += tile_columns) {
      const TilePart tile = tile_at(first / tile_columns);
      DT_UNROLL
      for (int at = 0; at < tile_columns && first + at < inputs; at += span) {
        accumulate(
            parts[at / span % 2], tile.vectors[at / span],
            is_among(inputs, first + at) ? four_at(input + first + at + column_ + quad_ % 2 * 4) : Four{});
      }
    }
    if (lane_index() % 4 == 0)
      sums[quad_] = parts[0].values[0] + parts[0].values[3] + (parts[1].values[0] + parts[1].values[3]);
  }

  struct alignas(8) Four {
    u32 pairs[2];
  };
  static DT_DEVICE Four four_at(const Half* from) { return *reinterpret_cast<const Four*>(from); }

  /// A lane's even pairs of weights are in the upper rows of the A fragment, with their inputs in column 0 of
  /// B; the odd ones are in the lower rows with theirs in column 1.
  static DT_DEVICE void accumulate(Float4& sums, const Packed& weights, Four inputs) {
    mma(sums.values, weights.pairs, inputs.pairs[0], inputs.pairs[1]);
  }

  [[nodiscard]] DT_DEVICE Half* tile_row(int row) const {
    return shared_at<Half>(config.shared().tiles) +
           (step_ % config.slots * tile_rows + row) * PersistentStep::tile_stride;
  }

  Pipeline<config.slots> pipeline_{config.shared().pipeline};
  u32 step_ = 0;
  int warp_ = warp_index();
  int quad_ = lane_index() / 4;
  int column_ = warp_ * PersistentStep::depth + lane_index() % 4 * vector_size;
};

}  // namespace deltatune::kernels
