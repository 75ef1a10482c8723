#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "runtime/custom/combinations.hpp"
#include "runtime/custom/instance.hpp"
#include "tuner/judge/judge.hpp"

namespace deltatune::custom {

/// A kernel's valid configs, stored only as combination numbers. The default is the first.
class Candidates {
 public:
  /// `kernel` and `source` must outlive this object.
  Candidates(const Kernel& kernel, const Source& source);

  [[nodiscard]] std::size_t size() const { return numbers_.size(); }
  [[nodiscard]] Config config(std::size_t index) const { return combinations_.config(numbers_[index]); }
  [[nodiscard]] Instance instance(std::size_t index) const {
    return instance_of(kernel_, source_, config(index));
  }
  [[nodiscard]] TrialConfig trial_config(std::size_t index) const;

  [[nodiscard]] std::optional<std::size_t> find(const Config& stored) const;

  /// Changes with the knobs, the set of valid configs and the default's launch.
  [[nodiscard]] std::string hash() const;

  void make_default(std::size_t index) { std::swap(numbers_.front(), numbers_[index]); }

  /// The result holds a reference to this object.
  [[nodiscard]] SearchSpace search_space(const Subject& subject, const JournalKey& journal_key) const;

 private:
  const Kernel& kernel_;
  const Source& source_;
  Combinations combinations_;
  std::vector<std::uint64_t> numbers_;

  /// Recent configs by number. The search asks for upcoming ones at every step, and user callbacks may be
  /// slow.
  mutable std::map<std::uint64_t, TrialConfig> recent_;
};

}  // namespace deltatune::custom
