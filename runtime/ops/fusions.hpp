// Fused operations. Their variant `parts` runs the separate operations, and each other variant does their
// work in one kernel.
#pragma once

#include "runtime/ops/variant.hpp"

namespace deltatune {

constexpr std::string_view unfused = "parts";

/// Empty for an operation that is no fusion.
inline std::vector<Operation> operations_within(Operation operation) {
  using enum Operation;
  if (operation == convolution) return {deltanet_in};
  if (operation == step)
    return {deltanet_in, deltanet, deltanet_out, attention_in, attention, attention_out, mlp_up, mlp_down};
  return {};
}

VariantPointer in_parts();
VariantPointer wgmma_convolution();
VariantPointer mma_convolution();
VariantPointer persistent_step();

/// The mailbox layout of the persistent step.
kernels::LayerMail mail_of(const Problem& problem, const Choice& choice);

}  // namespace deltatune
