// Skinny GEMM: the projection of a few tokens by 16-bit weights, with its norm and epilogue fused. A block
// takes sixteen rows of the weight as the MMA's A operand, and its warps split K.
// Grid: blocks of outputs, tiles of tokens.
//
// The order along K does not matter, so each lane loads eight neighbouring inputs of either operand straight
// into registers. As in Gemv, the weights load while earlier kernels run, and the norm's scale is applied to
// the results, which needs BF16's range.
#pragma once

#include "kernels/arch/mma.cuh"
#include "kernels/gemm/output.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

template <SkinnyGemm config>
class SkinnyBlock {
  static constexpr bool normed = config.epilogue != Epilogue::add_to_residual;
  static constexpr bool gated = config.epilogue == Epilogue::swiglu;
  static constexpr int rounds = ceil_div(config.inputs, SkinnyGemm::depth* config.warps);
  static constexpr int batch = ceil_div(rounds, ceil_div(rounds, config.rounds_in_flight()));

 public:
  explicit DT_DEVICE SkinnyBlock(const SkinnyGemm::Params& params)
      : params_(params.product), tokens_(params.tokens) {}

  DT_DEVICE void multiply() {
    release_next_kernel();
    fetch(0);
    wait_for_previous_kernel();
    for (int first = 0; first < rounds; first += batch) {
      if (first > 0) fetch(first);
      DT_UNROLL
      for (int i = 0; i < batch * config.eights; ++i) {
        const Packed(&rows)[2] = weights_[i / config.eights];
        const Packed x = input(first + i / config.eights, i % config.eights);
        DT_UNROLL
        for (int pair = 0; pair < 4; pair += 2) {
          const u32 operand[4] = {rows[0].pairs[pair], rows[1].pairs[pair], rows[0].pairs[pair + 1],
                                  rows[1].pairs[pair + 1]};
          mma(sums_[i % config.eights].values, operand, x.pairs[pair], x.pairs[pair + 1]);
        }
      }
    }
  }

  /// Split-K reduce and epilogue: the first warps each sum all warps' accumulators for eight tokens.
  DT_DEVICE void finish() const {
    DT_UNROLL
    for (int eight = 0; eight < config.eights; ++eight) {
      store(sums_of(warp_, eight), sums_[eight]);
      const float squares = sum_lanes<4>(squares_[eight]);
      if (member_ == 0) squares_of(warp_, eight)[quad_] = squares;
    }
    sync_block();
    if (warp_ >= config.eights) return;

    Float2 sums[2] = {};
    Float2 squares{};
    DT_UNROLL
    for (int warp = 0; warp < config.warps; ++warp) {
      for (int row = 0; row < 2; ++row) sums[row] = sums[row] + load_two(sums_of(warp, warp_) + 2 * row);
      squares = squares + load_two(squares_of(warp, warp_) + 2 * member_);
    }
    write(first_token() + 8 * warp_ + 2 * member_, {sums[0].x, sums[1].x}, squares.x);
    write(first_token() + 8 * warp_ + 2 * member_ + 1, {sums[0].y, sums[1].y}, squares.y);
  }

 private:
  static DT_DEVICE int first_token() { return block_y() * 8 * config.eights; }

  /// The output that the lane's weight row `row` (0 or 1) gives.
  [[nodiscard]] DT_DEVICE int output(int row) const {
    return block_x() * config.block_outputs() + quad_ + (gated ? 0 : 8 * row);
  }
  [[nodiscard]] DT_DEVICE int column(int round) const {
    return round < rounds ? (warp_ * rounds + round) * SkinnyGemm::depth + member_ * vector_size
                          : config.inputs;
  }

  DT_DEVICE void fetch(int first_round) {
    DT_UNROLL
    for (int i = 0; i < 2 * batch; ++i) {
      const i64 row = smaller(output(i % 2), params_.outputs - 1) + (gated ? i % 2 * params_.outputs : 0);
      const int at = column(first_round + i / 2);
      Packed& to = weights_[i / 2][i % 2] = {};
      if (at < config.inputs)
        stream_words<4>(to.pairs, static_cast<const Half*>(params_.weight) + row * config.inputs + at);
    }
  }

  /// Tokens past the last repeat it. Columns past the last are zero, without a branch between the loads.
  DT_DEVICE Packed input(int round, int eight) {
    const bool in_row = column(round) < config.inputs;
    const int at = in_row ? column(round) : 0;
    const Packed loaded =
        load_packed(static_cast<const Half*>(params_.in) +
                    smaller(first_token() + 8 * eight + quad_, tokens_ - 1) * config.inputs + at);
    const Packed packed = in_row ? loaded : Packed{};
    if constexpr (!normed) return packed;
    const Vector x = widen(packed);
    squares_[eight] += dot(x, x);
    return narrow(x * load(params_.norm.scale + at));
  }

  DT_DEVICE void write(int token, Float2 sums, float squares) const {
    if (token >= tokens_) return;
    auto* out = static_cast<Output<config.epilogue>*>(params_.out) + i64{token} * params_.out_stride;
    const bool has_row[2] = {output(0) < params_.outputs, !gated && output(1) < params_.outputs};
    if constexpr (normed) {
      sums = sums * fast_rsqrt(squares * (1.0F / config.inputs) + params_.norm.epsilon);
    } else {
      sums = sums + Float2{has_row[0] ? widen(out[output(0)]) : 0, has_row[1] ? widen(out[output(1)]) : 0};
    }
    if (has_row[0]) store(out + output(0), gated ? silu(sums.x) * sums.y : sums.x);
    if (has_row[1]) store(out + output(1), sums.y);
  }

  static DT_DEVICE float* sums_of(int warp, int eight) {
    return shared_at<float>(config.shared().sums) +
           ((warp * config.eights + eight) * warp_size + lane_index()) * 4;
  }
  static DT_DEVICE float* squares_of(int warp, int eight) {
    return shared_at<float>(config.shared().squares) + (warp * config.eights + eight) * 8;
  }

  const Gemv::Params& params_;
  int tokens_;
  int warp_ = warp_index();
  int quad_ = lane_index() / 4;
  int member_ = lane_index() % 4;
  Packed weights_[batch][2] = {};
  Float4 sums_[config.eights] = {};
  float squares_[config.eights] = {};
};

template <SkinnyGemm config>
DT_DEVICE void run(const SkinnyGemm::Params& params) {
  SkinnyBlock<config> block(params);
  block.multiply();
  block.finish();
}

}  // namespace deltatune::kernels
