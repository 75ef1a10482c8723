#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/profile/profile.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

struct StoredProfile {
  std::string origin;
  Profile profile;
};

StoredProfile read_profile(const std::filesystem::path& file);

std::vector<std::filesystem::path> user_profile_files();

/// Every profile in the user's folder, by name. `warn` is told of each one that cannot be read.
std::vector<StoredProfile> user_profiles(const Warn& warn);

/// Those that are built into the library.
std::vector<StoredProfile> shipped_profiles();

/// Where `tune` keeps this card's profile. One for energy lies in a folder of its own, which lookup passes
/// over.
std::filesystem::path user_profile_path(const Card& card, Objective objective = Objective::time);

/// What `file` holds, if anything. Another card's or objective's profile is bad input, like any file that is
/// no profile.
std::optional<Profile> profile_to_extend(const std::filesystem::path& file, const Card& card,
                                         Objective objective = Objective::time);

/// Merges `news` into the file atomically. Processes that do so at once all keep their entries.
void save_profile(const std::filesystem::path& file, const Profile& news);

}  // namespace deltatune
