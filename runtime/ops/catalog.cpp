#include "runtime/ops/catalog.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "runtime/jit/sources.hpp"
#include "runtime/ops/variant.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

std::optional<std::string> objection_to_values(const std::vector<Knob>& knobs, const Choice& choice) {
  for (const Knob& knob : knobs) {
    const auto given = choice.knobs.find(knob.name);
    if (given == choice.knobs.end()) return fmt::format("{} needs a value for {}", choice.variant, knob.name);
    if (std::find(knob.values.begin(), knob.values.end(), given->second) == knob.values.end()) {
      return fmt::format("{} of {} is one of {}, not {}", knob.name, choice.variant,
                         fmt::join(knob.values, ", "), given->second);
    }
  }
  for (const auto& given : choice.knobs) {
    if (std::none_of(knobs.begin(), knobs.end(),
                     [&](const Knob& knob) { return knob.name == given.first; })) {
      return fmt::format("{} has no knob {}", choice.variant, excerpt(given.first));
    }
  }
  return std::nullopt;
}

std::vector<Choice> every_combination(const Problem& problem, const Variant& variant) {
  std::vector<Choice> choices{{std::string(variant.name())}};
  for (const Knob& knob : variant.knobs(problem)) {
    std::vector<Choice> extended;
    for (const Choice& choice : choices) {
      for (const int value : knob.values) extended.emplace_back(choice).knobs.emplace(knob.name, value);
    }
    choices = std::move(extended);
  }
  return choices;
}

}  // namespace

Choice default_choice(const Problem& problem) {
  for (const VariantPointer& variant : variants_of(problem.key.task())) {
    if (variant->fit(problem) == Variant::Fit::preferred) return preferred_choice(problem, *variant);
  }
  throw std::logic_error(
      fmt::format("{} has no default on sm_{}", name_of(problem.key.operation), problem.target.sm));
}

Choice completed(const Problem& problem, Choice choice) {
  const Variant* variant = find_variant(problem.key.task(), choice.variant);
  if (variant != nullptr && variant->fit(problem) != Variant::Fit::none)
    choice.knobs.merge(preferred_choice(problem, *variant).knobs);
  return choice;
}

std::optional<std::string> objection_to(const Problem& problem, const Choice& choice) {
  const Variant* variant = find_variant(problem.key.task(), choice.variant);
  if (variant == nullptr) {
    std::vector<std::string_view> names;
    for (const VariantPointer& known : variants_of(problem.key.task())) names.push_back(known->name());
    return fmt::format("{} has no variant {}, only {}", name_of(problem.key.task()), excerpt(choice.variant),
                       fmt::join(names, ", "));
  }
  if (variant->fit(problem) == Variant::Fit::none) {
    return fmt::format("{} cannot run {} tokens on sm_{}", choice.variant, problem.key.tokens,
                       problem.target.sm);
  }
  if (auto objection = objection_to_values(variant->knobs(problem), choice)) return objection;
  if (auto conflict = variant->conflict(problem, choice.knobs)) return conflict;
  for (const KernelSpec& kernel : dry_run_of(problem, choice).kernels) {
    if (kernel.shared_bytes > problem.target.shared_bytes) {
      return fmt::format("{} needs {} bytes of shared memory, and sm_{} has {}", describe(choice),
                         kernel.shared_bytes, problem.target.sm, problem.target.shared_bytes);
    }
  }
  return std::nullopt;
}

std::vector<Choice> candidates(const Problem& problem, Device* device) {
  std::vector<Choice> choices{default_choice(problem)};
  for (const VariantPointer& variant : variants_of(problem.key.task())) {
    if (variant->fit(problem) == Variant::Fit::none) continue;
    for (Choice& choice : every_combination(problem, *variant)) {
      if (!variant->promising(problem, choice.knobs) || objection_to(problem, choice)) continue;
      if (choice != choices.front()) choices.push_back(choice);
      if (device == nullptr) continue;

      const std::vector<GemmCall> products = dry_run_of(problem, choice).products;
      if (products.size() != 1 || products[0].library != GemmCall::Library::cublaslt) continue;
      for (const std::string& algorithm : device->algorithms(products[0])) {
        choice.algorithm = algorithm;
        choices.push_back(choice);
      }
    }
  }
  return choices;
}

DryRun dry_run_of(const Problem& problem, const Choice& choice) {
  DryRun dry_run;
  launch(dry_run, dry_run.scratch(), problem, choice, stand_in_operands(problem));
  return dry_run;
}

std::vector<KernelSpec> kernels_of(const Problem& problem, const Choice& choice) {
  return dry_run_of(problem, choice).kernel_list();
}

std::string source_hash(const Problem& problem, const Choice& choice) {
  std::string hashes;
  for (const KernelSpec& kernel : kernels_of(problem, choice)) hashes += source_hash(kernel);
  return hash_of(hashes);
}

}  // namespace deltatune
