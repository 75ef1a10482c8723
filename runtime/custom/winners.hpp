// The profile of users' kernels. One file can hold any kernels, cards, sources and sizes.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/custom/instance.hpp"
#include "runtime/custom/size_arguments.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune::custom {

/// Version 1 named the folders of a kernel's headers, and had no formulas and no list of wrong candidates.
constexpr int winners_format_version = 2;

struct Timed {
  Instance instance;
  double ms = 0;
  double watts = 0;  ///< 0: not known.
};

/// What one tune found.
struct Record {
  std::string card;
  int sm = 0;
  Size size;
  std::vector<std::string> size_names;
  std::optional<SizeArguments> size_arguments;  ///< None in version 1.
  Objective objective = Objective::time;
  std::string metric;
  Source source;
  std::vector<std::string> constants;  ///< Their names.
  Timed winner;
  std::optional<Timed> by_default;  ///< None if it was rejected.
  std::optional<Timed> runner_up;
  std::string decision;
  std::string search_hash;  ///< Of all else that the result depends on.
  std::size_t candidates = 0, measured = 0;
  std::map<std::string, int> rejected;  ///< By reason.
  bool lost_headers = false;            ///< It is of version 1, and its folders no longer hold what it read.

  /// For the same card, source, size and objective.
  [[nodiscard]] bool competes_with(const Record& other) const;
};

/// The candidates of one source that computed wrongly at one size on one SM, each as its key_of.
struct WrongList {
  std::string kernel, source_hash;
  int sm = 0;
  Size size;
  std::set<std::string> configs;

  /// They missed an expected output that another candidate matched. Only a tune that has one can overrule
  /// that.
  bool proven = false;

  [[nodiscard]] bool is_about(const Source& source) const {
    return kernel == source.kernel && source_hash == source.hash;
  }
  [[nodiscard]] bool is_about(const Source& source, int its_sm, const Size& its_size) const {
    return is_about(source) && sm == its_sm && same_size(size, its_size);
  }
};

struct KernelProfile {
  std::vector<Record> records;  ///< The oldest first.
  std::vector<WrongList> wrong;

  /// Whether the config was found wrong on any card at any size.
  [[nodiscard]] bool is_known_wrong(const Source& source, const Config& config) const;

  /// Whether a later tune found the config wrong where the record was measured.
  [[nodiscard]] bool is_refuted(const Record& record, const Config& config) const;
};

/// A file that is missing or empty has nothing, and any other that is no such profile is bad input.
KernelProfile read_winners(const std::filesystem::path& file);

/// What a tune, or a build, adds to a profile.
struct Findings {
  std::vector<Record> records;   ///< They replace all that they compete with.
  std::vector<WrongList> wrong;  ///< They add to the lists of their size, SM and proof.
  std::vector<WrongList> right;  ///< These configs are removed from those lists.
};

/// Atomically. All else in the file stays.
void save_findings(const std::filesystem::path& file, const Findings& findings);

}  // namespace deltatune::custom
