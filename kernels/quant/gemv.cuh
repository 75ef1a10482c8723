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

  /// A chain is the MMAs that add into one accumulator: as a rule, a group's. Of four groups, g and g + 2 use
  /// different columns of it, so with zeros in each other's column of B they can share one. That frees the
  /// registers for more warps, which small slabs need.
  static constexpr bool shares_chains = groups == 4 && format.is_small();
  static constexpr int chains = shares_chains ? 2 : groups;
  static constexpr int pairs = shares_chains ? 8 : 4;

 public:
  /// The lane's `pair`th two inputs start here.
  static DT_DEVICE int column(int pair) {
    return 32 * quad_index() + pair / 2 * step_columns + format.column(member_index(), pair % 2 * 2);
  }

  DT_DEVICE void set(const Float2 (&inputs)[4]) {
    DT_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      const bool is_used = !shares_chains || pair / 4 == quad_index() % 2;
      pairs_[pair] = is_used ? pack(inputs[pair % 4].x, inputs[pair % 4].y) : 0;
    }
    const Fragment<step_columns> ones{{pair_of_ones, pair_of_ones, pair_of_ones, pair_of_ones}};
    DT_UNROLL
    for (int chain = 0; chain < chains; ++chain) {
      const Float4 sums = multiply(chain, [&](int) { return ones; });
      DT_UNROLL
      for (int group = chain; group < groups; group += chains)
        totals_[group] = sum_of(sums, group, 0) * (format.has_offset() ? 1 : Codes::bias);
    }
  }

  /// This lane's part of the sums of its two rows. Those of a quad add up to the whole.
  [[nodiscard]] DT_DEVICE Float2 times(const Slab<storage, Share::fragments>& slab) const {
    Float2 result{};
    DT_UNROLL
    for (int chain = 0; chain < chains; ++chain) {
      Float4 own{};
      DT_UNROLL
      for (int quarter = 0; quarter < quarters; ++quarter) {
        const Float4 sums = multiply(
            chain, [&](int step) { return Codes::template of<ColumnOrder::stored>(slab, quarter, step); });
        if (quarter == 0 || quarter == member_index()) own = sums;
      }
      DT_UNROLL
      for (int group = chain; group < groups; group += chains) {
        const auto scaled = [&](int row) {
          const Affine affine = slab.affine(row, group);
          const float sum = sum_of(own, group, row);
          if constexpr (!format.has_offset()) return affine.scale * (sum - totals_[group]);
          return affine.scale * sum + (affine.offset - Codes::bias * affine.scale) * totals_[group];
        };
        result = result + Float2{scaled(0), scaled(1)};
      }
    }
    return result;
  }

 private:
  /// The quad's member m gets the dot products with the inputs of the chain's groups in quarter m.
  template <class FirstOperand>
  [[nodiscard]] DT_DEVICE Float4 multiply(int chain, FirstOperand first_operand) const {
    Float4 sums{};
    DT_UNROLL
    for (int step = 0; step < steps_per_quarter; ++step) {
      if (step / format.steps_per_group() % chains == chain)
        mma(sums.values, first_operand(step).pairs, pairs_[2 * step % pairs], pairs_[2 * step % pairs + 1]);
    }
    return sums;
  }

  static DT_DEVICE float sum_of(const Float4& sums, int group, int row) {
    return sums.values[2 * row + 2 * group / groups];
  }

  u32 pairs_[pairs];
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
  for (int i = 1; i <= larger(config.prefetch, config.lookahead); ++i) {
    if (i / own < bands) prefetch<bytes>(slab(0, i));
  }
  load_codebook<config.storage, config.threads()>();
  RowFragment<config.storage> operands[own];
  load_input<config>(params, warp, operands);

  const auto look_ahead = [&](int turn, int i) {
    if (turn + i / own < bands) prefetch<bytes>(slab(turn, i));
  };
  auto* partial = shared_at<Float2>(config.shared().sums);
  for (int turn = 0; turn < bands; ++turn) {
    Float2 sums{};
    if constexpr (takes_slabs_in_a_loop(own)) {
      DT_LOOP
      for (int i = 1; i <= own; ++i) {
        const Weights now = next;
        if (turn + i / own < bands) next = Weights::at(slab(turn, i));
        if constexpr (config.lookahead > 0) look_ahead(turn, i + config.lookahead);
        sums = sums + operands[0].times(now);
        rotate_left(operands);
      }
    } else {
      DT_UNROLL
      for (int i = 0; i < own; ++i) {
        const Weights now = next;
        if (turn + (i + 1) / own < bands) next = Weights::at(slab(turn, i + 1));
        if constexpr (config.lookahead > 0) look_ahead(turn, i + 1 + config.lookahead);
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
