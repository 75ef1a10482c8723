#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/profile/profile.hpp"
#include "tuner/judge/session.hpp"

namespace deltatune {

struct TuneOptions : SessionOptions {
  ModelShape shape;
  std::vector<Key> keys;
  std::filesystem::path out;          ///< Empty: the user's profile for the card.
  std::vector<std::string> settings;  ///< Only those of the Precision.
  std::vector<std::string> only;      ///< The operations to measure. Empty: all.
  bool again = false;                 ///< Current entries are measured too.
  bool rounds = false;                ///< Also measure what speculative decoding costs.
  bool has_mtp_block = false;
};

/// By the operation's name alone, or with all its suffixes.
bool is_named(const Key& key, std::string_view name);

struct TuneResult {
  std::filesystem::path file;
  Card card;
  ModelProfile model;  ///< The entries for the keys that were asked for, old and new.
  int measured = 0;
  int up_to_date = 0;
  int kept = 0;             ///< Stored entries kept because they were measured more thoroughly.
  int unfinished = 0;       ///< The budget ran out. Some have an entry: the best so far.
  std::vector<Key> failed;  ///< Those for which nothing ran correctly.
};

/// Measures the keys that the profile has no current entry for, and merges the results into it.
TuneResult tune(const OpenHarness& open_harness, const TuneOptions& options);

}  // namespace deltatune
