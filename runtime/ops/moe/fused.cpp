// The experts of a few tokens in three launches: routing, gate and up, and down with the weighted sum.
// Nothing is sorted, so an expert that two tokens pick is read twice.
#include <algorithm>

#include "runtime/ops/moe/moe.hpp"

namespace deltatune {
namespace {

class FusedExperts : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "fused"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.shape.experts > 0 && problem.key.tokens <= 4 * few_tokens,
                  problem.key.tokens <= few_tokens);
  }

  /// With two slabs for each warp, all blocks of one token's gate and up are resident at once on a large
  /// card.
  [[nodiscard]] std::vector<Knob> knobs(const Problem& /*problem*/) const override {
    return {{"up_slabs_per_warp", {1, 2, 4}, 2}, {"down_slabs_per_warp", {1, 2, 4}, 1}};
  }

  void launch(Call call) const override {
    RoutedCall routed(call);
    const int picks = routed.routing.picks();
    const std::size_t hidden = call.problem.shape.hidden;
    const std::size_t row_bytes = hidden * size_of(residual_type(call.problem.target));
    Half* activated = routed.take_activated(call.rows() * picks);
    const int at_once =
        routed.capacity() >= routed.routing.groups() ? call.rows() : routed.capacity() / picks;
    for (int first = 0; first < call.rows(); first += at_once) {
      const int tokens = std::min(at_once, call.rows() - first);
      const kernels::Pick* own = routed.picks + std::size_t{1} * first * picks;
      routed.fetch(own, tokens * picks, 0, routed.routing.groups());
      routed.run_projections(
          routed.normed + first * hidden, activated, tokens * picks,
          routed.operands.residual + first * row_bytes,
          [&](const Projection& projection, const kernels::u8* weight, const Half* in, void* out) {
            const kernels::ExpertGemv kernel = kernel_for(call, projection, picks);
            const int per_token = kernel.sums_picks() ? 1 : picks;
            const kernels::Results results{out, projection.out_stride, tokens * per_token,
                                           projection.weight_rows()};
            call.queue.launch(kernel, {ceil_div(results.rows, kernels::slab_rows), per_token, tokens},
                              {in, weight, routed.slots(), own, results});
          });
    }
  }

 private:
  static kernels::ExpertGemv kernel_for(const Call& call, const Projection& projection, int picks) {
    // More would leave a thread too few registers for a slab.
    const int most_warps = call.problem.target.sm == 120 ? 16 : 20;
    kernels::ExpertGemv kernel{.storage = projection.storage,
                               .epilogue = projection.epilogue,
                               .inputs = projection.inputs,
                               .picks = picks,
                               .tensor_cores = call.problem.target.prefers_mma() ? 1 : 0};
    const int wished = call.knob(kernel.sums_picks() ? "down_slabs_per_warp" : "up_slabs_per_warp");
    const int slabs = kernel.slabs_per_block();
    kernel.warps = ceil_div(slabs, std::max(wished, ceil_div(slabs, most_warps)));
    return kernel;
  }
};

}  // namespace

VariantPointer fused_experts() { return std::make_unique<FusedExperts>(); }

}  // namespace deltatune
