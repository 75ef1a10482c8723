// A quantised GEMV over slabs: the projection of one token, with its norm and epilogue fused. A block takes a
// few bands. Its warps divide their columns, so each keeps its part of the input in registers throughout.
//
// Tensor cores multiply unscaled codes, and scales are applied to the accumulator, in f32. Of the eight
// columns of the B operand, column g holds the input of the slab's gth 32 columns. The sums of that group
// then land in the very lanes that have its scales.
#pragma once

#include "kernels/quant/epilogue.cuh"
#include "kernels/quant/fragments.cuh"
#include "kernels/tiles/reduce.cuh"

namespace deltatune::kernels {

/// The B fragment for one slab: its 256 inputs.
template <Storage storage>
class RowFragment {
  static constexpr SlabFormat format = storage.format();
  static constexpr int groups = format.groups_per_quarter();
  using Codes = BiasedCodes<storage>;

 public:
  /// The lane's `pair`th two inputs start here.
  static DT_DEVICE int column(int pair) { return 32 * quad_index() + 8 * pair + 2 * member_index(); }

  DT_DEVICE void set(const Float2 (&inputs)[4]) {
    DT_UNROLL
    for (int pair = 0; pair < 4; ++pair) pairs_[pair] = pack(inputs[pair].x, inputs[pair].y);
    const Fragment<step_columns> ones{{pair_of_ones, pair_of_ones, pair_of_ones, pair_of_ones}};
    DT_UNROLL
    for (int group = 0; group < groups; ++group)
      totals_[group] = group_sums(group, [&](int) { return ones; }).x * (format.has_offset ? 1 : Codes::bias);
  }

  /// This lane's part of the sums of its two rows. Those of a quad add up to the whole.
  [[nodiscard]] DT_DEVICE Float2 times(const Slab<storage, Share::fragments>& slab) const {
    Float2 result{};
    DT_UNROLL
    for (int group = 0; group < groups; ++group) {
      Float2 own{};
      DT_UNROLL
      for (int quarter = 0; quarter < quarters; ++quarter) {
        const Float2 sums = group_sums(group, [&](int step) { return Codes::of(slab, quarter, step); });
        if (quarter == 0 || quarter == member_index()) own = sums;
      }
      const auto scaled = [&](int row, float sum) {
        const Affine affine = slab.affine(row, group);
        if constexpr (!format.has_offset) return affine.scale * (sum - totals_[group]);
        return affine.scale * sum + (affine.offset - Codes::bias * affine.scale) * totals_[group];
      };
      result = result + Float2{scaled(0, own.x), scaled(1, own.y)};
    }
    return result;
  }

 private:
  /// The quad's member m gets the dot products with the inputs of this group in quarter m.
  template <class FirstOperand>
  [[nodiscard]] DT_DEVICE Float2 group_sums(int group, FirstOperand first_operand) const {
    const int first_step = group * format.steps_per_group();
    float sums[4] = {};
    DT_UNROLL
    for (int step = first_step; step < first_step + format.steps_per_group(); ++step)
      mma(sums, first_operand(step).pairs, pairs_[step % 2 * 2], pairs_[step % 2 * 2 + 1]);
    return {sums[first_step / 2], sums[first_step / 2 + 2]};
  }

  u32 pairs_[4];
  float totals_[groups];  ///< Sums of the input. Without offsets, already times the bias.
};

/// The place in a band of a warp's `i`th slab. Where the warps do not divide the band, some repeat its last.
template <QuantGemv config>
DT_DEVICE int own_slab(int warp, int i) {
  const int slab = i * config.warps() + warp;
  return (i + 1) * config.warps() <= config.across ? slab : smaller(slab, config.across - 1);
}

/// Loads the warp's inputs, normed where needed. A repeated slab gets zeros.
template <QuantGemv config>
DT_DEVICE void load_input(const QuantGemv::Params& params, int warp,
                          RowFragment<config.storage> (&operands)[config.slabs_per_warp]) {
  constexpr bool normed = config.epilogue != Epilogue::add_to_residual;
  constexpr int width = config.across * slab_columns;
  const auto column = [&](int i) {
    return own_slab<config>(warp, i / 4) * slab_columns + RowFragment<config.storage>::column(i % 4);
  };
  Float2 x[config.slabs_per_warp][4];
  DT_UNROLL
  for (int i = 0; i < 4 * config.slabs_per_warp; ++i)
    x[i / 4][i % 4] = normed ? load_two(params.norm.scale + column(i)) : Float2{1, 1};
  wait_for_previous_kernel();

  float squares = 0;
  DT_UNROLL
  for (int i = 0; i < 4 * config.slabs_per_warp; ++i) {
    const auto* in = static_cast<const Select<normed, Residual, Half>*>(params.in);
    const bool repeats = i / 4 * config.warps() + warp >= config.across;
    const Float2 value = load_two(in + column(i)) * (repeats ? 0.0F : 1.0F);
    squares += value.x * value.x + value.y * value.y;
    x[i / 4][i % 4] = x[i / 4][i % 4] * value;
  }
  if constexpr (normed) {
    auto* of_warps = shared_at<float>(config.shared().squares);
    squares = sum_lanes(squares);
    if (lane_index() == 0) of_warps[warp] = squares;
    sync_block();
    const float scale =
        inverse_rms(lane_index() < config.warps() ? of_warps[lane_index()] : 0, width, params.norm.epsilon);
    DT_UNROLL
    for (int i = 0; i < 4 * config.slabs_per_warp; ++i) x[i / 4][i % 4] = x[i / 4][i % 4] * scale;
  }
  DT_UNROLL
  for (int i = 0; i < config.slabs_per_warp; ++i) operands[i].set(x[i]);
}

/// Unrolled, a warp loads all its slabs at once, and on Turing and sm_120 more than two spill registers.
constexpr bool takes_slabs_in_a_loop(int slabs) { return slabs > 2 && (DT_SM == 75 || DT_SM == 120); }

/// Registers cannot be indexed dynamically, so a rolled loop rotates each value through element 0.
template <class T, int count>
DT_DEVICE void rotate_left(T (&values)[count]) {
  const T first = values[0];
  DT_UNROLL
  for (int i = 1; i < count; ++i) values[i - 1] = values[i];
  values[count - 1] = first;
}

template <QuantGemv config>
DT_DEVICE void run(const QuantGemv::Params& params) {
  using Weights = Slab<config.storage, Share::fragments>;
  constexpr int own = config.slabs_per_warp;
  constexpr int bytes = Weights::format.bytes();
  constexpr int pairs = slab_rows / 2;
  const int warp = warp_index();
  const int all_bands = params.results.rows / slab_rows;
  const int bands = ceil_div(all_bands - block_x(), blocks_in_x());
  const auto band_of = [](int turn) { return block_x() + turn * blocks_in_x(); };

  // The warp's `i`th slab, counted from the start of the block's band number `turn`.
  const auto slab = [&](int turn, int i) {
    return params.weight +
           i64{band_of(turn + i / own) * config.across + own_slab<config>(warp, i % own)} * bytes;
  };
  release_next_kernel();
  Weights next = Weights::at(slab(0, 0));
  DT_UNROLL
  for (int i = 1; i <= config.prefetch; ++i) {
    if (i / own < bands) prefetch<bytes>(slab(0, i));
  }
  RowFragment<config.storage> operands[own];
  load_input<config>(params, warp, operands);

  auto* partial = shared_at<Float2>(config.shared().sums);
  for (int turn = 0; turn < bands; ++turn) {
    Float2 sums{};
    if constexpr (takes_slabs_in_a_loop(own)) {
      DT_LOOP
      for (int i = 1; i <= own; ++i) {
        const Weights now = next;
        if (turn + i / own < bands) next = Weights::at(slab(turn, i));
        sums = sums + operands[0].times(now);
        rotate_left(operands);
      }
    } else {
      DT_UNROLL
      for (int i = 0; i < own; ++i) {
        const Weights now = next;
        if (turn + (i + 1) / own < bands) next = Weights::at(slab(turn, i + 1));
        sums = sums + operands[i].times(now);
      }
    }
    sums = {sum_lanes<4>(sums.x), sum_lanes<4>(sums.y)};
    if (member_index() == 0) partial[(warp * QuantGemv::most_bands + turn) * pairs + quad_index()] = sums;
  }
  sync_block();

  for (int pair = thread_index(); pair < bands * pairs; pair += config.threads()) {
    Float2 sums{};
    DT_UNROLL
    for (int each = 0; each < config.warps(); ++each)
      sums = sums + partial[each * QuantGemv::most_bands * pairs + pair];
    write_result<config.epilogue>(params.results,
                                  {.row = band_of(pair / pairs) * slab_rows + pair % pairs * 2}, sums);
  }
}

}  // namespace deltatune::kernels
