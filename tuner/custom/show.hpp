#pragma once

#include <filesystem>
#include <iosfwd>

namespace deltatune::custom {

/// Prints each winner against its default and its runner-up.
void show_winners(const std::filesystem::path& file, std::ostream& results);

/// Whether this release can use each winner. An invalid one is bad input, and stale ones are only listed.
void check_winners(const std::filesystem::path& file, std::ostream& results);

}  // namespace deltatune::custom
