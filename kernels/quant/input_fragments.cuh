// A slab's inputs as the B operand of a quantised GEMV. Tensor cores multiply unscaled codes, and scales are
// applied to the accumulator, in f32. Columns 2 m and 2 m + 1 of B hold the inputs of the slab's quarter m,
// whose sums then land in the very lanes that have its scales.
#pragma once

#include "kernels/quant/fragments.cuh"

namespace deltatune::kernels {

/// For each token, a lane's part of the sums of its two rows. Those of a quad add up to the whole.
template <int tokens>
struct RowSums {
  Float2 of_token[tokens];
};

/// A group's share of a result, from the sum of its biased codes times the inputs, and `total_of` those.
template <Storage storage>
DT_DEVICE float scaled_sum(Affine affine, float sum, float total) {
  if constexpr (!storage.format().has_integer_codes()) return affine.scale * sum;
  if constexpr (!storage.format().has_offset()) return affine.scale * (sum - total);
  return affine.scale * sum + (affine.offset - BiasedCodes<storage>::bias * affine.scale) * total;
}

/// Without offsets, the sum of a group's inputs is only needed times the bias.
template <Storage storage>
DT_DEVICE float total_of(float sum) {
  return sum * (storage.format().has_offset() ? 1 : BiasedCodes<storage>::bias);
}

constexpr Fragment<step_columns> all_ones() {
  return {{pair_of_ones, pair_of_ones, pair_of_ones, pair_of_ones}};
}

/// One token's inputs. The two columns of a quarter hold its halves.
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
  static constexpr int loads = 4;  ///< Of two neighbouring inputs, by each lane.

  static DT_DEVICE int token(int /*load*/) { return 0; }
  static DT_DEVICE int column(int load) {
    return 32 * quad_index() + load / 2 * step_columns + format.column(member_index(), load % 2 * 2);
  }

  DT_DEVICE void set(const Float2 (&inputs)[loads]) {
    DT_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      const bool is_used = !shares_chains || pair / 4 == quad_index() % 2;
      pairs_[pair] = is_used ? pack(inputs[pair % 4].x, inputs[pair % 4].y) : 0;
    }
    DT_UNROLL
    for (int chain = 0; chain < chains; ++chain) {
      const Float4 sums = multiply(chain, [](int) { return all_ones(); });
      DT_UNROLL
      for (int group = chain; group < groups; group += chains)
        totals_[group] = total_of<storage>(sum_of(sums, group, 0));
    }
  }

  DT_DEVICE void add_products(RowSums<1>& to, const Slab<storage, Share::fragments>& slab) const {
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
          return scaled_sum<storage>(slab.affine(row, group), sum_of(own, group, row), totals_[group]);
        };
        result = result + Float2{scaled(0), scaled(1)};
      }
    }
    to.of_token[0] = to.of_token[0] + result;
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
  float totals_[groups];
};

/// Two or four tokens' inputs. The two columns of a quarter hold two tokens, which so share their MMAs.
template <Storage storage, int tokens>
class RowsFragment {
  static constexpr SlabFormat format = storage.format();
  static constexpr int groups = format.groups_per_quarter();
  static constexpr int twos = tokens / 2;
  static constexpr int pairs = 2 * steps_per_quarter;

 public:
  static constexpr int loads = twos * pairs;

  static DT_DEVICE int token(int load) { return load / pairs * 2 + quad_index() % 2; }
  static DT_DEVICE int column(int load) {
    return quad_index() / 2 * quarter_columns + load % pairs / 2 * step_columns +
           format.column(member_index(), load % 2 * 2);
  }

  DT_DEVICE void set(const Float2 (&inputs)[loads]) {
    DT_UNROLL
    for (int i = 0; i < loads; ++i) pairs_[i / pairs][i % pairs] = pack(inputs[i].x, inputs[i].y);
    DT_UNROLL
    for (int group = 0; group < groups; ++group) {
      Float4 sums[twos] = {};
      multiply(sums, group, [](int) { return all_ones(); });
      DT_UNROLL
      for (int token = 0; token < tokens; ++token)
        totals_[group][token] = total_of<storage>(sums[token / 2].values[token % 2]);
    }
  }

  DT_DEVICE void add_products(RowSums<tokens>& to, const Slab<storage, Share::fragments>& slab) const {
    DT_UNROLL
    for (int group = 0; group < groups; ++group) {
      Float4 own[twos];
      DT_UNROLL
      for (int quarter = 0; quarter < quarters; ++quarter) {
        Float4 sums[twos] = {};
        multiply(sums, group, [&](int step) {
          return BiasedCodes<storage>::template of<ColumnOrder::stored>(slab, quarter, step);
        });
        DT_UNROLL
        for (int two = 0; two < twos; ++two) {
          if (quarter == 0 || quarter == member_index()) own[two] = sums[two];
        }
      }
      DT_UNROLL
      for (int token = 0; token < tokens; ++token) {
        const auto scaled = [&](int row) {
          return scaled_sum<storage>(slab.affine(row, group), own[token / 2].values[2 * row + token % 2],
                                     totals_[group][token]);
        };
        to.of_token[token] = to.of_token[token] + Float2{scaled(0), scaled(1)};
      }
    }
  }

 private:
  template <class FirstOperand>
  DT_DEVICE void multiply(Float4 (&sums)[twos], int group, FirstOperand first_operand) const {
    DT_UNROLL
    for (int i = 0; i < format.steps_per_group(); ++i) {
      const int step = group * format.steps_per_group() + i;
      const Fragment<step_columns> codes = first_operand(step);
      DT_UNROLL
      for (int two = 0; two < twos; ++two)
        mma(sums[two].values, codes.pairs, pairs_[two][2 * step], pairs_[two][2 * step + 1]);
    }
  }

  u32 pairs_[twos][pairs];
  float totals_[groups][tokens];
};

}  // namespace deltatune::kernels
