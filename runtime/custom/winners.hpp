// The profile of users' kernels. One file can hold any kernels, cards, sources and sizes.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/custom/source.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::custom {

constexpr int winners_format_version = 1;
constexpr std::size_t max_winners_bytes = 256 << 20;

struct Timed {
  Instance instance;
  double ms = 0;
  double watts = 0;  ///< 0: not known.
};

/// What one tune found.
struct Record {
  std::string card;
  int sm = 0;
  std::vector<std::int64_t> size;
  Objective objective = Objective::time;
  Source source;
  std::vector<std::string> constants;  ///< Their names.
  Timed winner;
  std::optional<Timed> by_default;  ///< None if it was rejected.
  std::optional<Timed> runner_up;
  std::string decision;
  std::string search_hash;  ///< Of all else that the result depends on.
  std::size_t candidates = 0, measured = 0;
  std::map<std::string, int> rejected;  ///< By reason.
};

/// Where `tune` keeps the kernel's winners, unless told otherwise.
std::filesystem::path user_winners_path(const std::string& kernel);

/// The oldest first. A file that is missing or empty has none, and any other that is no such profile is bad
/// input.
std::vector<Record> read_winners(const std::filesystem::path& file);

/// The kernel's, at its size and for the objective. A fault in the user's own profile is only warned of.
std::vector<Record> winners_for(const Kernel& kernel, const LoadOptions& options);

/// Replaces the one for the same card, source, size and objective, atomically. All else in the file stays.
void save_winner(const std::filesystem::path& file, const Record& record);

}  // namespace deltatune::custom
