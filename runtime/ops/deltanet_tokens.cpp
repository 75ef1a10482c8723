// The variants that take the delta rule a token at a time.
#include "runtime/ops/deltanet.hpp"

namespace deltatune {
namespace {

class StepDeltaNet : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "step"; }
  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return fit_if(problem.key.tokens == 1, true);
  }

  void launch(Call call) const override {
    const kernels::DeltaStep kernel{delta_heads(call.problem.shape)};
    call.queue.launch(kernel, {kernel.heads.keys}, std::get<kernels::DeltaMixer>(call.operands));
  }
};

class RecurrentDeltaNet : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "recurrent"; }
  [[nodiscard]] Fit fit(const Problem& /*problem*/) const override { return Fit::preferred; }
  [[nodiscard]] std::vector<Knob> knobs(const Problem& /*problem*/) const override {
    return {{"j_splits", {1, 2, 4, 8}, 4}};
  }

  void launch(Call call) const override {
    const kernels::DeltaMixer mixer = convolve(call);
    const kernels::Recurrence kernel{delta_heads(call.problem.shape), call.knob("j_splits")};
    call.queue.launch(kernel, {kernel.j_splits, kernel.heads.values}, mixer);
    apply_gated_norm(call, mixer);
  }
};

}  // namespace

VariantPointer step_deltanet() { return std::make_unique<StepDeltaNet>(); }
VariantPointer recurrent_deltanet() { return std::make_unique<RecurrentDeltaNet>(); }

}  // namespace deltatune
