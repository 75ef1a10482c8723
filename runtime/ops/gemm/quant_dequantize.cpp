#include <utility>

#include "runtime/ops/gemm/quant.hpp"

namespace deltatune {
namespace {

/// The whole LM head in 16 bits would take gigabytes.
constexpr int expanded_head_rows = 16384;

/// Writes `projection.weight_rows()` rows of Halves, gate above up.
void expand(Queue& queue, const Projection& projection, const void* weight, Half* out) {
  const std::int64_t weights = std::int64_t{projection.weight_rows()} * projection.inputs;
  queue.launch(kernels::Dequantize{projection.storage},
               {static_cast<int>((weights - 1) / kernels::Dequantize::weights_per_block + 1)},
               {static_cast<const kernels::u8*>(weight), out, projection.weight_rows(), projection.inputs,
                projection.epilogue == Epilogue::swiglu});
}

class DequantizedProjection : public Variant {
 public:
  DequantizedProjection(std::string_view name, VariantPointer product)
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
    const int fewest_tokens = !has_slabs(problem) ? 2 : problem.target.prefers_mma() ? 512 : 32;
    return problem.key.tokens >= fewest_tokens && product_->promising(in_halves(problem), knobs);
  }

  void launch(Call call) const override {
    const auto& whole = std::get<ProjectionOperands>(call.operands);
    const Projection& projection = whole.projection;
    const bool in_pieces = projection.epilogue == Epilogue::logits;
    const int longest = in_pieces ? std::min(expanded_head_rows, projection.outputs) : projection.outputs;
    ProjectionOperands piece = whole;
    piece.projection.outputs = longest;
    auto* halves = call.take<Half>(piece.projection.weight_rows(), projection.inputs);
    piece.weight = halves;
    piece.weight_is_scratch = true;
    for (int first = 0; first < projection.outputs; first += longest) {
      piece.projection.outputs = std::min(longest, projection.outputs - first);
      piece.projection.storage = projection.storage;
      expand(call.queue, piece.projection,
             static_cast<const std::byte*>(whole.weight) +
                 projection.storage.bytes(kernels::i64{first} * projection.inputs),
             halves);
      piece.projection.storage = {};
      if (in_pieces) piece.out = static_cast<float*>(whole.out) + first;
      product_->launch({call.queue, call.scratch, in_halves(call.problem), call.choice, piece});
    }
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

VariantPointer dequantized_projection(std::string_view name, VariantPointer product) {
  return std::make_unique<DequantizedProjection>(name, std::move(product));
}

}  // namespace deltatune
