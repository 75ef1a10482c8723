#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/ops/plan.hpp"
#include "runtime/profile/profile.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

enum class ProfileSource { none, shipped, user, file };
enum class ProfileMatch { defaults, same_sm, exact };

/// As `run --json` spells them: none, shipped, user, file; default, same-sm, exact.
std::string_view name_of(ProfileSource source);
std::string_view name_of(ProfileMatch match);

/// `source`, `match` and `origin` describe the first profile that had an entry to give.
struct FoundProfile {
  /// Empty if no profile has them for these weights at this precision.
  [[nodiscard]] std::vector<RoundCost> rounds_of(const ModelShape& shape, Precision precision) const;

  TunedChoices choices;
  ProfileSource source = ProfileSource::none;
  ProfileMatch match = ProfileMatch::defaults;
  std::string origin;  ///< The file's name.
  RoundCosts rounds;
};

/// `request` is a file, which alone is used and must be sound; "none", for the defaults; or empty, for the
/// user's profiles and then the shipped ones, each filling the gaps that the earlier ones leave.
/// Without a card, give a DeviceInfo with only `sm` and `target` set.
FoundProfile find_profile(const std::string& request, const DeviceInfo& device, const ModelShape& shape,
                          const Warn& warn);

/// What each shipped profile chooses for this generation and shape.
std::vector<TunedChoices> shipped_choices(const Target& target, const ModelShape& shape);

}  // namespace deltatune
