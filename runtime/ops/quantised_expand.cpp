#include <utility>

#include "runtime/ops/quantised.hpp"

namespace deltatune {
namespace {

class ExpandedProjection : public Variant {
 public:
  ExpandedProjection(std::string_view name, VariantPointer product)
      : name_(name), product_(std::move(product)) {}

  [[nodiscard]] std::string_view name() const override { return name_; }

  [[nodiscard]] Fit fit(const Problem& problem) const override {
    return projection_of(problem).is_aligned() ? product_->fit(in_halves(problem)) : Fit::none;
  }
  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    return product_->knobs(in_halves(problem));
  }
  [[nodiscard]] std::optional<std::string> conflict(const Problem& problem,
                                                    const Knobs& knobs) const override {
    return product_->conflict(in_halves(problem), knobs);
  }
  [[nodiscard]] bool carries_over(const Problem& problem, const Choice& choice, int measured) const override {
    return product_->carries_over(in_halves(problem), choice, measured);
  }

  /// Writing and reading 16 bits a weight pays only where many tokens share it, or nothing better can run.
  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int fewest_tokens = !has_slabs(problem) ? 2 : problem.target.has_mma() ? 512 : 32;
    return problem.key.tokens >= fewest_tokens && product_->promising(in_halves(problem), knobs);
  }

  void launch(Call call) const override {
    auto operands = std::get<ProjectionOperands>(call.operands);
    auto* halves = call.take<Half>(operands.projection.weight_rows(), operands.projection.inputs);
    expand(call.queue, operands.projection, operands.weight, halves);
    operands.weight = halves;
    operands.projection.storage = {};
    product_->launch({call.queue, call.scratch, in_halves(call.problem), call.choice, operands});
  }

 private:
  static Problem in_halves(Problem problem) {
    problem.key.part = {.outputs = problem.key.part.outputs};
    return problem;
  }

  std::string_view name_;
  VariantPointer product_;
};

}  // namespace

void expand(Queue& queue, const Projection& projection, const void* weight, Half* out) {
  const std::int64_t weights = std::int64_t{projection.weight_rows()} * projection.inputs;
  queue.launch(kernels::Expand{projection.storage},
               {static_cast<int>((weights - 1) / kernels::Expand::weights_per_block + 1)},
               {static_cast<const kernels::u8*>(weight), out, projection.weight_rows(), projection.inputs,
                projection.epilogue == Epilogue::swiglu});
}

VariantPointer expanded_projection(std::string_view name, VariantPointer product) {
  return std::make_unique<ExpandedProjection>(name, std::move(product));
}

}  // namespace deltatune
