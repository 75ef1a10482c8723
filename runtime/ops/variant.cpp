#include "runtime/ops/variant.hpp"

namespace deltatune {

const Variant* find_variant(const Task& task, std::string_view name) {
  for (const VariantPointer& variant : variants_of(task)) {
    if (variant->name() == name) return variant.get();
  }
  return nullptr;
}

Choice preferred_choice(const Problem& problem, const Variant& variant) {
  Choice choice{std::string(variant.name())};
  for (const Knob& knob : variant.knobs(problem)) choice.knobs.emplace(knob.name, knob.preferred);
  return choice;
}

void launch(Queue& queue, Scratch scratch, const Problem& problem, const Choice& choice,
            const Operands& operands) {
  find_variant(problem.key.task(), choice.variant)->launch({queue, scratch, problem, choice, operands});
}

}  // namespace deltatune
