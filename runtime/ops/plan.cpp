#include "runtime/ops/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/ops/catalog.hpp"
#include "runtime/ops/fusions.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {

Plan::Plan(ModelShape shape, Target target, const TunedChoices& tuned,
           const std::vector<std::string>& settings)
    : shape_(std::move(shape)),
      target_(target),
      settings_as_given_(settings),
      precision_(precision_of(target, settings)) {
  require_kernels_for(shape_);
  const std::map<Task, int> tasks = tasks_of(shape_);
  // A choice tuned with 8-bit activations allowed comes first in the map; one tuned without is its fallback,
  // unless it would hide a default in FP8.
  for (const auto& [key, choice] : tuned) {
    if (!tasks.contains(at_precision({}, shape_, key).task())) continue;
    const Part own = problem(key).key.part;
    if (key.part.activation_bits < own.activation_bits || key.part.kv_bits != own.kv_bits) continue;
    if (key.part.activation_bits > own.activation_bits && multiplies_in_fp8(default_choice(problem(key))))
      continue;
    if (!objection_to({shape_, target_, key}, choice)) tuned_.try_emplace(problem(key).key, choice);
  }
  for (const Key& key : tuning_keys(shape_)) keys_.insert(at_precision(precision_, shape_, key));
  for (const auto& entry : tuned_) keys_.insert(entry.first);

  for (const std::string& text : settings) {
    Setting setting = parse_setting(text);
    if (setting.is_precision()) continue;
    std::erase_if(settings_, [&](const Setting& earlier) {
      return earlier.operation == setting.operation && earlier.knob == setting.knob;
    });
    settings_.push_back(std::move(setting));
  }
  for (const Setting& setting : settings_) check(setting);
}

bool Plan::may_multiply_in_fp8() const {
  return target_.has_fp8() &&
         std::ranges::any_of(keys_, [](const Key& key) { return key.part.activation_bits == 8; });
}

Problem Plan::problem(const Key& size) const {
  return {shape_, target_, at_precision(precision_, shape_, size)};
}

Key Plan::bucket(const Key& size) const { return nearest_key(keys_, at_precision(precision_, shape_, size)); }

Choice Plan::choose(const Key& size) const {
  const Problem posed = problem(size);
  const Choice choice = overridden(posed, tuned_or_default(posed));
  return hides_a_setting(size, choice) ? Choice{std::string(unfused)} : choice;
}

bool Plan::is_set(Operation operation, const Choice& choice) const {
  return std::ranges::any_of(settings_, [&](const Setting& setting) {
    return setting.concerns(operation) && setting.holds_in(choice);
  });
}

/// A fused variant yields to a user's setting for one of its parts, unless a setting asks for the fusion
/// itself.
bool Plan::hides_a_setting(const Key& size, const Choice& choice) const {
  if (settings_.empty() || choice.variant == unfused || is_set(size.operation, choice)) return false;
  return std::ranges::any_of(operations_within(size.operation), [&](Operation part) {
    return is_set(part, choose({part, size.tokens, part == Operation::attention ? size.context : 0}));
  });
}

Plan Plan::with(const TunedChoices& tuned) const { return {shape_, target_, tuned, settings_as_given_}; }

Plan Plan::with_mtp(std::optional<MtpTypes> block) const {
  Plan other = *this;
  other.shape_.mtp = block;
  return other;
}

int Plan::slice_tokens() const { return value_of(choose(prefill_key).knobs, "slice_tokens"); }

int Plan::entries_used() const { return static_cast<int>(tuned_.size()); }
int Plan::entries_needed() const { return static_cast<int>(keys_.size()); }

Choice Plan::tuned_or_default(const Problem& problem) const {
  const auto entry = tuned_.find(bucket(problem.key));
  if (entry == tuned_.end()) return default_choice(problem);
  const auto& [measured, choice] = *entry;
  if (measured.tokens == problem.key.tokens && measured.sequences == problem.key.sequences) return choice;
  const Variant& variant = *find_variant(problem.key.task(), choice.variant);
  const bool serves =
      !objection_to(problem, choice) &&
      (choice.replaces_a_faulty_default || variant.carries_over(problem, choice, measured.tokens));
  return serves ? choice : default_choice(problem);
}

Choice Plan::overridden(const Problem& problem, const Choice& choice) const {
  if (settings_.empty()) return choice;
  const Choice wished = with_settings(problem, choice, settings_);
  return objection_to(problem, wished) ? choice : wished;
}

void Plan::check(const Setting& setting) const {
  std::optional<std::string> reason;
  std::set<std::string> knobs_in_use;
  for (const Key& key : keys_) {
    if (!setting.concerns(key.operation)) continue;
    if (setting.holds_in(choose(key))) return;

    const Problem problem{shape_, target_, key};
    Choice wished = with_settings(problem, tuned_or_default(problem), settings_);
    for (const auto& knob : wished.knobs) knobs_in_use.insert(knob.first);
    if (!setting.variant.empty()) wished.variant = setting.variant;
    if (setting.holds_in(wished)) reason = objection_to(problem, wished);
  }
  if (setting.variant == "integer" && precision_.activation_bits != 8)
    reason = "integer products need activation_bits=8, and sm_61 or later";
  if (multiplies_in_fp8({setting.variant}) && !may_multiply_in_fp8())
    reason = "FP8 activations need sm_89 or later, and either FP8 weights or activation_bits=8";
  if (setting.variant == "decode" && precision_.kv_bits != 8) reason = "that variant needs kv_bits=8";
  knobs_in_use.insert("variant");
  throw bad_input(
      "the setting {} cannot be used: {}", excerpt(setting.text),
      reason.value_or(fmt::format("the variants in use have only {}", fmt::join(knobs_in_use, ", "))));
}

}  // namespace deltatune
