#include "runtime/model/safetensors/experts.hpp"

#include "runtime/model/layout.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// The stack's name up to the expert's number, such as "model.layers.0.mlp.experts.".
std::string experts_prefix(const Tensor& stack) {
  constexpr std::string_view last = "experts.";
  return stack.name.substr(0, stack.name.rfind(last) + last.size());
}

void bind_singly(Shards& shards, Tensor& stack, std::size_t count) {
  const std::string prefix = experts_prefix(stack);
  for (std::size_t expert = 0; expert < count; ++expert) {
    Tensor matrix{.name = fmt::format("{}{}.{}", prefix, expert, stack.name.substr(prefix.size())),
                  .rows = stack.rows / count,
                  .columns = stack.columns};
    shards.bind(matrix);
    if (expert > 0 && matrix.type != stack.type) {
      throw bad_input("{}: tensor {} is {}, but that of the first expert is {}; save them all in one type",
                      shards.listing().string(), matrix.name, name_of(matrix.type), name_of(stack.type));
    }
    stack.add_section(matrix);
  }
}

}  // namespace

void bind_expert_stacks(Shards& shards, ExpertTensors& experts) {
  experts.are_mapped = true;
  const std::size_t count = experts.router.rows;
  const std::string prefix = experts_prefix(experts.gate);
  Tensor fused = fused_gate_and_up(experts);
  fused.name = prefix + "gate_up_proj";
  if (!shards.contains(fused.name) && !shards.contains(prefix + "down_proj")) {
    for (Tensor* stack : {&experts.gate, &experts.up, &experts.down}) bind_singly(shards, *stack, count);
    return;
  }
  shards.bind(fused, count);
  split_gate_and_up(fused, experts);
  experts.down.name = prefix + "down_proj";
  shards.bind(experts.down, count);
}

}  // namespace deltatune
