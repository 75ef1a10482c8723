#include <algorithm>

#include "runtime/ops/quantised.hpp"

namespace deltatune {
namespace {

/// More would leave a thread too few registers.
constexpr int most_warps = 24;

/// The numbers of slabs that divide a band evenly among a block's warps.
std::vector<int> even_shares(const Problem& problem) {
  const int across = slabs_across(projection_of(problem));
  std::vector<int> shares{1, 2, 3, 4};
  std::erase_if(shares, [&](int share) { return across % share != 0 || across / share > most_warps; });
  return shares;
}

class OneRowProjection : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "one_row"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.key.tokens == 1 && has_slabs(problem) && problem.target.has_mma() &&
                      !even_shares(problem).empty(),
                  problem.target.has_tensor_cores);
  }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const std::vector<int> shares = even_shares(problem);
    return {{"slabs_per_warp", shares, shares.front()},
            {"blocks_per_sm", {1, 2, 3, 4}, 1},
            {"prefetch", {0, 2, 6}, 2},
            {"registers", {48, 64, 96}, 96},
            {"twice", {0, 1}, 0}};
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const int bands = bands_of(projection);
    const int wave = call.knob("blocks_per_sm") * call.problem.target.multiprocessors;
    const int blocks = round_up(ceil_div(bands, kernels::SlabRow::most_bands), wave);
    call.queue.launch(kernels::SlabRow{projection.storage, projection.epilogue, slabs_across(projection),
                                       call.knob("slabs_per_warp"), call.knob("prefetch"),
                                       call.knob("registers"), call.knob("twice")},
                      {std::min(bands, blocks)},
                      {operands.in, operands.norm, static_cast<const kernels::u8*>(operands.weight),
                       results_of(operands, 1)});
  }
};

}  // namespace

VariantPointer one_row_projection() { return std::make_unique<OneRowProjection>(); }

}  // namespace deltatune
