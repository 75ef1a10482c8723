// The variants that apply the delta rule token by token.
#include "runtime/ops/deltanet/deltanet.hpp"

namespace deltatune {
namespace {

constexpr int most_step_tokens = kernels::most_round_tokens;

class StepDeltaNet : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "step"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    const int tokens = problem.key.tokens;
    return fit_if(tokens <= most_step_tokens, tokens == 1 || delta_heads(problem.shape).group() <= 2);
  }

  /// Two smaller blocks share an SM, and one loads or stores its state while the other computes.
  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const bool prefers_small = problem.key.sequences > 8 && delta_heads(problem.shape).group() == 1;
    const bool would_spill = problem.target.sm == 120 && problem.key.tokens > 1;  // With NVRTC 12.9.
    return {{"step_warps", {8, 16}, prefers_small && !would_spill ? 8 : 16}};
  }

  void launch(Call call) const override {
    const kernels::DeltaStep kernel{delta_heads(call.problem.shape), call.rows() == 1 ? 1 : most_step_tokens,
                                    call.knob("step_warps")};
    call.queue.launch(kernel, {kernel.heads.keys, 1, call.sequences()},
                      std::get<kernels::DeltaMixer>(call.operands));
  }
};

class RecurrentDeltaNet : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "recurrent"; }
  [[nodiscard]] Fit fit(const Problem& /*problem*/) const override { return Fit::preferred; }
  [[nodiscard]] std::vector<Knob> knobs(const Problem& /*problem*/) const override {
    return {{"j_splits", {1, 2, 4, 8}, 8}};
  }

  void launch(Call call) const override {
    const kernels::DeltaMixer mixer = convolve(call);
    const kernels::Recurrence kernel{delta_heads(call.problem.shape), call.knob("j_splits")};
    call.queue.launch(kernel, {kernel.j_splits, kernel.heads.values, call.sequences()}, mixer);
    apply_gated_norm(call, mixer);
  }
};

}  // namespace

VariantPointer step_deltanet() { return std::make_unique<StepDeltaNet>(); }
VariantPointer recurrent_deltanet() { return std::make_unique<RecurrentDeltaNet>(); }

}  // namespace deltatune
