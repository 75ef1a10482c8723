#include "runtime/ops/operands.hpp"

#include "runtime/ops/scratch.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

Operands stand_in_operands(const Problem& problem) {
  std::size_t ignored = 0;
  auto* somewhere = Scratch::unbacked(ignored).take<Half>(0);
  const Key& key = problem.key;
  if (key.operation == Operation::deltanet) return kernels::DeltaMixer{.projected = somewhere};
  if (key.operation == Operation::attention) {
    static const kernels::SequenceInfo info{.tokens = 1};
    return AttentionOperands{.infos = {&info, 1}};
  }
  if (key.operation == Operation::step) {
    static const kernels::StepLayer layer{};
    return StepOperands{.layers = {&layer, 1}, .mailboxes = somewhere};
  }
  if (key.operation == Operation::convolution)
    return ProjectionOperands{.projection = projection_of(problem.shape, {Operation::deltanet_in})};
  if (is_schedule(key.operation)) return {};
  return ProjectionOperands{.projection = projection_of(problem)};
}

void require_kernels_for(const ModelShape& shape) {
  const auto require = [](bool covered, const char* name, int value, const char* wanted) {
    if (covered) return;
    throw bad_input("the GPU kernels need {} to be {}, and this model has {}; it can run with --device cpu",
                    name, wanted, value);
  };
  if (shape.experts > 0)
    throw bad_input("there are no GPU kernels for experts; this model can run with --device cpu");
  require(shape.hidden % kernels::vector_size == 0, "hidden_size", shape.hidden, "a multiple of 8");
  require(shape.mlp % kernels::vector_size == 0, "intermediate_size", shape.mlp, "a multiple of 8");
  if (shape.count(LayerKind::deltanet) > 0) {
    require(shape.key_dim == kernels::delta_dim, "linear_key_head_dim", shape.key_dim, "128");
    require(shape.value_dim == kernels::delta_dim, "linear_value_head_dim", shape.value_dim, "128");
    require(shape.conv_taps == kernels::conv_taps, "linear_conv_kernel_dim", shape.conv_taps, "4");
  }
  if (shape.count(LayerKind::attention) > 0) {
    const int rotary = shape.rotary_dim;
    require(shape.attention_dim == kernels::attention_dim, "head_dim", shape.attention_dim, "256");
    require(rotary == 16 || rotary == 32 || rotary == 64, "the number of rotary channels", rotary,
            "16, 32 or 64");
  }
}

}  // namespace deltatune
