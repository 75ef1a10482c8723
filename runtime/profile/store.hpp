// Where profiles live and how their files change, for models and for users' kernels alike.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "runtime/profile/profile.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

enum class ProfileKind { models, kernels };

/// By what the file says of itself. One that says nothing counts as the models'.
ProfileKind kind_of_profile(const std::filesystem::path& file);

/// Empty if there is no such file. Anything but a regular file is bad input.
std::string profile_text(const std::filesystem::path& file, ProfileKind kind);

/// Replaces the file's text atomically. Processes that do so at once each see what the others wrote.
void update_profile(const std::filesystem::path& file, ProfileKind kind,
                    const std::function<std::string(const std::string& earlier)>& edit);

/// Those in the user's folder, by name.
std::vector<std::filesystem::path> user_profile_files(ProfileKind kind = ProfileKind::models);

/// Where a tune keeps the winners of a user's kernel.
std::filesystem::path user_kernel_profile_path(const std::string& kernel);

struct StoredProfile {
  std::string origin;
  Profile profile;
};

StoredProfile read_profile(const std::filesystem::path& file);

/// Every profile in the user's folder, by name. `warn` is told of each one that cannot be read.
std::vector<StoredProfile> user_profiles(const Warn& warn);

/// Those that are built into the library.
std::vector<StoredProfile> shipped_profiles();

/// Where `tune` keeps this card's profile. Energy profiles have their own folder, which lookup skips.
std::filesystem::path user_profile_path(const Card& card, Objective objective = Objective::time);

/// What `file` holds, if anything. Another card's or objective's profile is bad input, like any file that is
/// no profile.
std::optional<Profile> profile_to_extend(const std::filesystem::path& file, const Card& card,
                                         Objective objective = Objective::time);

/// Merges `news` into the file atomically. Processes that do so at once all keep their entries.
void save_profile(const std::filesystem::path& file, const Profile& news);

}  // namespace deltatune
