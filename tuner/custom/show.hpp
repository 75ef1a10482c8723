#pragma once

#include <filesystem>
#include <iosfwd>

#include "runtime/support/errors.hpp"

namespace deltatune::custom {

/// Whether the file says that it is a profile of users' kernels.
bool holds_kernels(const std::filesystem::path& file);

/// Each winner against its default and its runner-up.
void show_winners(const std::filesystem::path& file, std::ostream& results);

/// The same for each profile in the user's folder.
void show_user_winners(std::ostream& results, const Warn& warn);

}  // namespace deltatune::custom
