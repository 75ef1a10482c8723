#include "runtime/profile/validity.hpp"

#include <algorithm>

#include "runtime/ops/catalog.hpp"
#include "runtime/ops/operands.hpp"

namespace deltatune {
namespace {

/// The catalog takes it for granted that a shape is a real model's, and a profile's need not be.
std::optional<std::string> objection_to_shape(const ModelShape& shape) {
  if (shape.query_heads % shape.kv_heads != 0 || shape.value_heads % shape.key_heads != 0) {
    return "its model's heads do not form whole groups";
  }
  if (shape.experts > 0 && (shape.experts_per_token == 0 || shape.expert_width == 0))
    return "its model has experts, but no experts_per_token or expert_width";

  try {
    require_kernels_for(shape);
  } catch (const Error& error) {
    return error.what();
  }
  return std::nullopt;
}

}  // namespace

Validity validity_of(const Entry& entry, const Problem& problem) {
  auto objection = objection_to_shape(problem.shape);
  if (!objection) objection = objection_to(problem, completed(problem, entry.choice));
  if (objection) {
    if (entry.release.empty() || entry.release == this_release()) {
      return {Validity::State::invalid, *objection};
    }
    return {Validity::State::stale, fmt::format("it dates from release {}: {}", entry.release, *objection)};
  }
  if (!entry.source_hash.empty() &&
      entry.source_hash != source_hash(problem, completed(problem, entry.choice))) {
    return {entry.all_were_rejected() ? Validity::State::stale : Validity::State::dated,
            "its kernels have changed since it was measured"};
  }
  if (entry.all_were_rejected())
    return {Validity::State::invalid, "no candidate ran correctly when it was tuned"};
  return {};
}

std::optional<Target> target_of(const Card& card) {
  if (std::ranges::count(known_generations, card.target_sm) == 0) return std::nullopt;
  Target target = target_for(card.target_sm);
  if (card.multiprocessors > 0) target.multiprocessors = card.multiprocessors;
  target.has_tensor_cores = has_tensor_cores(card.name, card.target_sm);
  return target;
}

}  // namespace deltatune
