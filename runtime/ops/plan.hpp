#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/ops/problem.hpp"
#include "runtime/ops/settings.hpp"

namespace deltatune {

using TunedChoices = std::map<Key, Choice>;

/// Says how each operation runs at every length: tuned where a choice applies, by default elsewhere.
class Plan {
 public:
  /// `settings` are [OPERATION.]KNOB=VALUE or OPERATION.variant=NAME, and win wherever they can run.
  /// One that can run nowhere is bad input, as is a shape that the kernels do not cover.
  Plan(ModelShape shape, Target target, const TunedChoices& tuned = {},
       const std::vector<std::string>& settings = {});

  [[nodiscard]] const ModelShape& shape() const { return shape_; }
  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] bool may_multiply_in_fp8() const;

  /// The problem at this size, at this plan's precision.
  [[nodiscard]] Problem problem(const Key& size) const;

  /// The key whose tuned choice serves this size, whether or not there is one.
  [[nodiscard]] Key bucket(const Key& size) const;
  [[nodiscard]] Choice choose(const Key& size) const;
  [[nodiscard]] int slice_tokens() const;

  /// A copy with other tuned choices, under the same settings.
  [[nodiscard]] Plan with(const TunedChoices& tuned) const;

  /// A copy for the model with this MTP block, or with none. Its tasks are the model's, or untuned.
  [[nodiscard]] Plan with_mtp(std::optional<MtpTypes> block) const;

  [[nodiscard]] const std::vector<std::string>& settings() const { return settings_as_given_; }

  [[nodiscard]] int entries_used() const;
  [[nodiscard]] int entries_needed() const;

 private:
  [[nodiscard]] Choice tuned_or_default(const Problem& problem) const;
  [[nodiscard]] Choice overridden(const Problem& problem, const Choice& choice) const;
  [[nodiscard]] bool is_set(Operation operation, const Choice& choice) const;
  [[nodiscard]] bool hides_a_setting(const Key& size, const Choice& choice) const;
  void check(const Setting& setting) const;

  ModelShape shape_;
  Target target_;
  std::vector<std::string> settings_as_given_;
  Precision precision_;
  TunedChoices tuned_;
  std::set<Key> keys_;  ///< The keys of a full tune, and any others that were tuned.
  std::vector<Setting> settings_;
};

}  // namespace deltatune
