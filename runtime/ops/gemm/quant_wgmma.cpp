// The variant that runs kernels::QuantGemmWgmma.
#include <algorithm>
#include <limits>

#include "runtime/ops/gemm/quant.hpp"

namespace deltatune {
namespace {

constexpr std::array tile_lengths{64, 128, 192, 256};

struct Tiling {
  int tokens = 0, splits = 0;

  static Tiling of(const Knobs& knobs) { return {value_of(knobs, "tile_tokens"), value_of(knobs, "splits")}; }

  [[nodiscard]] int tasks(const Projection& projection, int rows) const {
    return ceil_div(rows, tokens) * ceil_div(projection.weight_rows(), kernels::QuantGemmWgmma::tile_rows) *
           splits;
  }
};

/// A rough count of cycles, enough to tell which tilings leave much of the card idle.
double estimated_cycles(const Problem& problem, Tiling tiling) {
  constexpr double per_slab = 1000, per_token_and_slab = 15;  // Dequantizing, and multiplying.
  constexpr double per_task = 1500, per_token_and_task = 10;
  constexpr double per_launch = 3000, partial_sums_per_cycle = 300;
  const Projection projection = projection_of(problem);
  const int rows = problem.key.tokens;
  const int waves = ceil_div(tiling.tasks(projection, rows), target_for(problem.target.sm).multiprocessors);
  const double task =
      ceil_div(slabs_across(projection), tiling.splits) * (per_slab + per_token_and_slab * tiling.tokens) +
      per_task + per_token_and_task * tiling.tokens;
  const double summing =
      per_launch + 1.0 * rows * projection.weight_rows() * tiling.splits / partial_sums_per_cycle;
  return waves * task + (tiling.splits > 1 ? summing : 0);
}

Tiling likeliest_tiling(const Problem& problem) {
  Tiling best;
  double least = std::numeric_limits<double>::infinity();
  for (const int splits : possible_splits(projection_of(problem))) {
    for (const int tokens : tile_lengths) {
      if (const double cycles = estimated_cycles(problem, {tokens, splits}); cycles < least) {
        least = cycles;
        best = {tokens, splits};
      }
    }
  }
  return best;
}

double against_likeliest(const Problem& problem, Tiling tiling) {
  return estimated_cycles(problem, tiling) / estimated_cycles(problem, likeliest_tiling(problem));
}

class SlabWgmmaProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "wgmma"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(has_slabs(problem) && problem.target.has_wgmma() && problem.key.tokens > 1,
                  problem.key.tokens > 16);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const Tiling likeliest = likeliest_tiling(problem);
    return {{"tile_tokens", {tile_lengths.begin(), tile_lengths.end()}, likeliest.tokens},
            {"splits", possible_splits(projection_of(problem)), likeliest.splits}};
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    return against_likeliest(problem, Tiling::of(knobs)) < 1.25;
  }

  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice,
                                  int /*measured*/) const override {
    return against_likeliest(problem, Tiling::of(choice.knobs)) < 1.04;
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const Target& target = call.problem.target;
    const Tiling tiling = Tiling::of(call.choice.knobs);
    kernels::QuantGemmWgmma kernel{projection.storage, epilogue_before_summing(projection, tiling.splits),
                                   tiling.tokens, kernels::QuantGemmWgmma::most_stages};
    while (kernel.shared_bytes() > target.shared_bytes) --kernel.stages;

    const TiledMatrix in{product_input(call, operands), call.rows(), projection.inputs, projection.inputs,
                         tiling.tokens};
    multiply_in_splits(call, tiling.splits, [&](const kernels::Results& results) {
      call.queue.launch(kernel, {std::min(target.multiprocessors, tiling.tasks(projection, call.rows()))},
                        {call.queue.map_tiles(in), static_cast<const kernels::u8*>(operands.weight),
                         slabs_across(projection), tiling.splits, results});
    });
  }
};

}  // namespace

VariantPointer slab_wgmma_projection() { return std::make_unique<SlabWgmmaProjection>(); }

}  // namespace deltatune
