// A projection GEMM on mma.sync with its norm and epilogue fused. A block takes one tile. Its warps form two
// rows, and each has 32 columns in either half of the tile, so that one thread holds a SwiGLU gate and its
// up.
#pragma once

#include "kernels/deltanet/convolve_tile.cuh"
#include "kernels/gemm/output.cuh"
#include "kernels/gemm/row_norm.cuh"
#include "kernels/tiles/prefetcher.cuh"

namespace deltatune::kernels {

template <GemmMma config>
class MmaBlock {
  static constexpr GemmShape shape = config.shape;
  static constexpr int depth = GemmShape::depth;
  static constexpr int threads = config.threads();
  static constexpr int bands = shape.tile_rows / 2 / warp_rows;
  static constexpr int width = 32;
  static constexpr int half_columns = shape.tile_columns / 2;
  static constexpr bool gated = shape.epilogue == Epilogue::swiglu;

 public:
  DT_DEVICE MmaBlock(const GemmMma::Params& params, Tile at) : params_(params), at_(at) {}

  DT_DEVICE void multiply() {
    if constexpr (shape.norms())
      norm_weights_.fill<shape.normed_inputs, threads>(product_.norm, product_.inputs);
    wait_for_previous_kernel();
    release_next_kernel();
    for (int step = 0; step < shape.stages; ++step) request(step);
    for (int step = 0; step * depth < product_.inputs; ++step) {
      prefetcher_.wait(step);
      DT_UNROLL
      for (int column = 0; column < depth; column += width) accumulate(step, column);
      sync_block();
      request(step + shape.stages);
    }
    if constexpr (shape.norms()) {
      for_each_part([&](int band, int half) {
        norms_[band].scale(sums_[band][half], product_.inputs, product_.norm.epsilon);
      });
    }
  }

  DT_DEVICE void write() const {
    auto* out = static_cast<Output<shape.epilogue>*>(params_.out);
    for_each_part([&](int band, int half) {
      DT_UNROLL
      for (int i = 0; i < Accumulator<width>::pairs && !(gated && half == 1); ++i) {
        const int row = at_.row + row_of(band) + row_of_pair(i);
        const int output = at_.output + column_of(half) + column_of_pair(i);
        if (row >= product_.rows || output >= product_.outputs) continue;
        auto* to = out + i64{row} * params_.out_stride + output;
        Float2 result = sums_[band][half].pair(i);
        if constexpr (gated) result = silu(result) * sums_[band][1].pair(i);
        if constexpr (shape.epilogue == Epilogue::add_to_residual) result = result + load_two(to);
        store(to, result);
      }
    });
  }

  /// The pipeline's stages are idle by now, so the output tile reuses them.
  DT_DEVICE void convolve() const {
    const TileConvolution<shape.heads, threads> convolution(product_.mixer, at_, thread_index());
    const SharedTile tile = tile_at(config.shared().in, shape.tile_rows);
    for_each_part([&](int band, int half) {
      store_fragment(tile.from(row_of(band), column_of(half)), rounded(sums_[band][half]));
    });
    sync_block();
    convolution.finish(tile);
  }

 private:
  [[nodiscard]] DT_DEVICE int row_of(int band) const { return (warp_ % 2 * bands + band) * warp_rows; }
  [[nodiscard]] DT_DEVICE int column_of(int half) const { return half * half_columns + warp_ / 2 * width; }

  template <class Visit>
  static DT_DEVICE void for_each_part(Visit visit) {
    DT_UNROLL
    for (int part = 0; part < 2 * bands; ++part) visit(part / 2, part % 2);
  }

  /// Rows past the last repeat it, and inputs past the last are zero.
  template <int rows>
  DT_DEVICE void copy(SharedTile to, const Half* matrix, int first_row, int last_row, int step) const {
    for_each_vector<rows, depth, threads>([&](int row, int column) {
      const int input = step * depth + column;
      if (input >= product_.inputs) return store(to.at(row, column), Packed{});
      copy_async(to.at(row, column),
                 matrix + i64{smaller(first_row + row, last_row)} * product_.inputs + input);
    });
  }

  DT_DEVICE void request(int step) const {
    prefetcher_.fill(step, step * depth < product_.inputs, 0, [&](auto /*loader*/) {
      copy<shape.tile_rows>(in(step), params_.in, at_.row, product_.rows - 1, step);
      DT_UNROLL
      for (int half = 0; half < 2; ++half) {
        copy<half_columns>(weight(step).from(half * half_columns, 0), params_.weight,
                           at_.output + half * (gated ? product_.outputs : half_columns),
                           (gated ? 2 : 1) * product_.outputs - 1, step);
      }
    });
  }

  DT_DEVICE void accumulate(int step, int column) {
    Fragment<width> x[bands];
    DT_UNROLL
    for (int band = 0; band < bands; ++band) {
      x[band] = load_fragment<width>(in(step).from(row_of(band), column));
      if constexpr (shape.norms())
        x[band] = norms_[band].weigh(x[band], norm_weights_, step * depth + column);
    }
    DT_UNROLL
    for (int block = 0; block < 8; ++block) {
      const int inputs = block / 4 * 16;
      const int half = block / 2 % 2;
      const int outputs = block % 2 * 16;
      const Fragment<16> w = load_fragment<16>(weight(step).from(column_of(half) + outputs, column + inputs));
      DT_UNROLL
      for (int i = 0; i < 2 * bands; ++i) {
        mma(sums_[i / 2][half].values + outputs / 2 + i % 2 * 4, x[i / 2].pairs + inputs / 4, w.pairs[i % 2],
            w.pairs[i % 2 + 2]);
      }
    }
  }

  static DT_DEVICE SharedTile in(u32 step) {
    return tile_at(shape.in_at(config.shared().in, step), shape.tile_rows);
  }
  static DT_DEVICE SharedTile weight(u32 step) {
    return tile_at(shape.weight_at(config.shared().weight, step), shape.tile_columns);
  }

  const GemmMma::Params& params_;
  const GemmParams& product_ = params_.product;
  Tile at_;
  int warp_ = warp_index();
  ThreadPrefetcher<shape.stages, threads> prefetcher_{0};
  NormWeights norm_weights_{shared_at<Half>(config.shared().norm_weights)};
  RowNorm norms_[bands];
  Accumulator<width> sums_[bands][2] = {};
};

template <GemmMma config>
DT_DEVICE void run(const GemmMma::Params& params) {
  const TileScheduler<config.shape.tile_rows, config.shape.tile_outputs()> order(params.product.rows,
                                                                                 params.product.outputs);
  MmaBlock<config> block(params, order[block_x()]);
  block.multiply();
  if constexpr (config.shape.epilogue == Epilogue::convolve) {
    block.convolve();
  } else {
    block.write();
  }
}

}  // namespace deltatune::kernels
