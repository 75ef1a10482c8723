// Where DeltaNet's convolution runs: in the mixer, or in the epilogue of the projection before it.
#include "runtime/ops/fusions.hpp"
#include "runtime/ops/gemm/projection.hpp"

namespace deltatune {
namespace {

/// Beyond this, Hopper loses more to tiles that are one head wide than it saves in memory traffic.
constexpr int most_tokens_on_hopper = 2560;

class ConvolvingProjection : public Variant {
 public:
  explicit ConvolvingProjection(bool wgmma) : wgmma_(wgmma) {}

  [[nodiscard]] std::string_view name() const override { return wgmma_ ? "in_wgmma" : "in_mma"; }

  [[nodiscard]] Fit fit(const Problem& problem) const override {
    const bool has_cores = wgmma_ ? problem.target.has_wgmma() : problem.target.has_mma();
    const int tokens = problem.key.tokens;
    return fit_if(has_cores && tokens >= shortest_convolving && has_only_halves(problem.shape),
                  wgmma_ && tokens <= most_tokens_on_hopper);
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& /*knobs*/) const override {
    return wgmma_ ? problem.key.tokens <= most_tokens_on_hopper
                  : problem.target.prefers_mma() && !problem.target.has_wgmma();
  }

  void launch(Call call) const override {
    const auto& operands = std::get<ProjectionOperands>(call.operands);
    const kernels::GemmShape shape{Epilogue::convolve,
                                   kernels::Seams::spacing,
                                   kernels::delta_dim,
                                   call.problem.target.has_async_copy() ? 2 : 1,
                                   0,
                                   delta_heads(call.problem.shape)};
    if (!wgmma_) return launch_gemm_mma(call, shape, operands);
    launch_gemm_wgmma(call, with_most_stages({shape, 1}, call.problem.target), operands);
  }

 private:
  bool wgmma_;
};

}  // namespace

VariantPointer wgmma_convolution() { return std::make_unique<ConvolvingProjection>(true); }
VariantPointer mma_convolution() { return std::make_unique<ConvolvingProjection>(false); }

}  // namespace deltatune
