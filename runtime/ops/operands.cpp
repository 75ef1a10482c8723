#include "runtime/ops/operands.hpp"

#include "runtime/model/config_fields.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

void require_kernels_for(const ModelShape& shape) {
  const auto require = [](bool covered, const char* name, int value, const char* wanted) {
    if (covered) return;
    throw bad_input("the GPU kernels need {} to be {}, and this model has {}; it can run with --device cpu",
                    name, wanted, value);
  };
  require(shape.hidden % kernels::vector_size == 0, "hidden_size", shape.hidden, "a multiple of 8");
  require(shape.mlp % kernels::vector_size == 0,
          shape.experts > 0 ? "shared_expert_intermediate_size" : "intermediate_size", shape.mlp,
          "a multiple of 8");
  require(shape.expert_width % kernels::vector_size == 0, "moe_intermediate_size", shape.expert_width,
          "a multiple of 8");
  require(shape.experts <= max_experts, "num_experts", shape.experts, "at most 4096");
  require(shape.experts_per_token <= shape.experts, "num_experts_per_tok", shape.experts_per_token,
          "at most num_experts");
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
