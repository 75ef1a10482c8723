#include <algorithm>

#include "runtime/ops/quantised.hpp"

namespace deltatune {
namespace {

/// Of a multiprocessor. Fewer leave its memory idle, and more leave a thread too few registers.
constexpr int fewest_warps = 10, most_warps = 24;

int warps_for(const Problem& problem, int slabs_per_warp) {
  return ceil_div(slabs_across(projection_of(problem)), slabs_per_warp);
}

/// The numbers of slabs that divide a band about evenly among a block's warps.
std::vector<int> even_shares(const Problem& problem) {
  const int across = slabs_across(projection_of(problem));
  std::vector<int> shares{1, 2, 3, 4, 5, 6};
  std::erase_if(shares, [&](int share) {
    const int warps = warps_for(problem, share);
    return warps > most_warps || warps * share > across + across / 8;
  });
  return shares;
}

/// Whether a thread's registers hold two slabs and its part of the input. Four schedulers divide the warps.
bool has_registers_for(const Problem& problem, int slabs_per_warp) {
  constexpr int in_all = 65536, per_slab_of_input = 10, for_the_rest = 38;
  const int per_slab = kernels::quarters * projection_of(problem).storage.format().stored_bits + 4;
  return 2 * per_slab + per_slab_of_input * slabs_per_warp + for_the_rest <
         in_all / kernels::warp_size / round_up(warps_for(problem, slabs_per_warp), 4);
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
    const auto roomy = std::find_if(shares.begin(), shares.end() - 1,
                                    [&](int share) { return has_registers_for(problem, share); });
    const int warps = warps_for(problem, *roomy);
    return {{"slabs_per_warp", shares, *roomy},
            {"blocks_per_sm",
             {1, 2, 4},
             warps > 8   ? 1
             : warps > 4 ? 2
                         : 4},
            {"prefetch", {0, 1, 2}, 1}};
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int warps =
        warps_for(problem, value_of(knobs, "slabs_per_warp")) * value_of(knobs, "blocks_per_sm");
    return warps >= fewest_warps && warps <= most_warps;
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = operands.projection;
    const int bands = bands_of(projection);
    const int wave = call.knob("blocks_per_sm") * call.problem.target.multiprocessors;
    const int blocks = round_up(ceil_div(bands, kernels::SlabRow::most_bands), wave);
    call.queue.launch(kernels::SlabRow{projection.storage, projection.epilogue, slabs_across(projection),
                                       call.knob("slabs_per_warp"), call.knob("prefetch")},
                      {std::min(bands, blocks)},
                      {operands.in, operands.norm, static_cast<const kernels::u8*>(operands.weight),
                       results_of(operands, 1)});
  }
};

}  // namespace

VariantPointer one_row_projection() { return std::make_unique<OneRowProjection>(); }

}  // namespace deltatune
