#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "deltatune/error.hpp"
#include "runtime/backend/draft.hpp"
#include "runtime/device/device.hpp"
#include "runtime/ops/problem.hpp"

namespace deltatune {

constexpr int profile_format_version = 1;

/// The release of this library, such as "0.1.0".
std::string_view this_release();

struct Card {
  std::string name;
  int sm = 0;
  int target_sm = 0;  ///< The generation whose kernels ran.
  bool emulated = false;
  int multiprocessors = 0;

  /// Whether the same kernels run on the same generation of hardware.
  [[nodiscard]] bool is_kin_of(const Card& other) const {
    return sm == other.sm && target_sm == other.target_sm && emulated == other.emulated &&
           has_tensor_cores(name, sm) == has_tensor_cores(other.name, other.sm);
  }
  [[nodiscard]] bool is(const Card& other) const { return is_kin_of(other) && name == other.name; }
};

Card card_of(const DeviceInfo& device);

/// Such as "NVIDIA H200 (sm_90)", or "NVIDIA H200 (sm_90, emulating sm_75)".
std::string label_of(const Card& card);

/// Such as "attention/128", "attention/128+8192" after a context, or "deltanet:x64/1" for 64 sequences.
std::string label_of(const Key& key);

/// An entry's "operation": its task, with a suffix such as ":x64" for several sequences. A release that knows
/// neither skips the entry, whereas a separate JSON key would make it look like a duplicate.
std::string operation_of(const Key& key);
std::optional<Key> parse_entry_operation(std::string_view text);

/// What tells passes of the same dimensions apart, such as "q4_k+q6_k:kv8". Empty if all is in 16 bits.
std::string label_of_weights(const ModelShape& shape, Precision precision);

struct Toolchain {
  std::string driver, compiler, cublas;
};

/// What a tune minimises. A profile holds the choices for one objective.
enum class Objective { time, energy };

std::string_view name_of(Objective objective);
std::optional<Objective> parse_objective(std::string_view name);

/// The best of the candidates that were not chosen.
struct RunnerUp {
  Choice choice;
  std::optional<double> ms;
  Load load;
};

/// A choice, and how it came to be made. A hand-written entry may have the choice alone.
struct Entry {
  Choice choice;
  std::string cublas;       ///< The version that `choice.algorithm` belongs to.
  std::string source_hash;  ///< Of the choice's kernels. Empty: never stale.
  std::string search_hash;  ///< Of all candidates and the toolchain. Empty if the search was cut short.
  std::string release;
  std::optional<double> ms, default_ms, error;
  std::string decision;
  bool confirmed = false;  ///< It is the default, or it passed a whole-model A/B test.
  int candidates = 0;
  int measured = 0;
  std::map<std::string, int> rejected;  ///< By reason.
  Load load, default_load;              ///< While `ms` and `default_ms` were taken.
  std::optional<RunnerUp> runner_up;

  [[nodiscard]] bool default_was_rejected() const { return decision == "default_rejected"; }

  /// If so, the entry is no choice: it only records that its key cannot run correctly on the card.
  [[nodiscard]] bool all_were_rejected() const { return decision == all_rejected; }
  static constexpr const char* all_rejected = "all_rejected";
};

struct PassSize {
  int tokens = 0;
  int context = 0;
  std::string weights;  ///< As label_of_weights gives it.
  int sequences = 1;    ///< Each with that many tokens, after that context.

  auto operator<=>(const PassSize&) const = default;
};

struct PassTime {
  double ms = 0;
  double default_ms = 0;
  Load load, default_load;
};

/// What rounds of speculative decoding cost, by the label of the weights.
using RoundCosts = std::map<std::string, std::vector<RoundCost>>;

/// A card's tuned choices for every model of these dimensions.
struct ModelProfile {
  ModelShape shape;
  std::map<Key, Entry> entries;
  std::map<PassSize, PassTime> passes;  ///< Through the whole model.

  std::set<PassSize> removed_passes;  ///< For merge_profile: those that are to go from the earlier text.
  RoundCosts rounds;
};

/// A dimension that bears on which choice is fastest. Depth and vocabulary do not.
struct Dimension {
  const char* name;
  int ModelShape::*value;
  bool is_optional = false;  ///< If so, it is left out where it is 0.

  [[nodiscard]] bool is_in(const ModelShape& shape) const { return !is_optional || shape.*value != 0; }
};

constexpr std::array<Dimension, 13> speed_dimensions{{
    {"hidden", &ModelShape::hidden},
    {"mlp", &ModelShape::mlp},
    {"query_heads", &ModelShape::query_heads},
    {"kv_heads", &ModelShape::kv_heads},
    {"attention_dim", &ModelShape::attention_dim},
    {"key_heads", &ModelShape::key_heads},
    {"value_heads", &ModelShape::value_heads},
    {"key_dim", &ModelShape::key_dim},
    {"value_dim", &ModelShape::value_dim},
    {"conv_taps", &ModelShape::conv_taps},
    {"experts", &ModelShape::experts, true},
    {"experts_per_token", &ModelShape::experts_per_token, true},
    {"expert_width", &ModelShape::expert_width, true},
}};

bool tunes_alike(const ModelShape& first, const ModelShape& second);

struct Profile {
  Card card;
  Toolchain toolchain;
  std::vector<ModelProfile> models;
  std::vector<std::string> unknown_operations;  ///< Their entries were skipped.
  Objective objective = Objective::time;

  /// Null if there is none for these dimensions.
  [[nodiscard]] const ModelProfile* find(const ModelShape& shape) const;
};

/// A sound file that only a later release can read.
class NewerFormat : public Error {
 public:
  NewerFormat(std::string_view origin, int version, int known_version);
};

/// Checks the form alone. Errors are bad input and begin with `origin`.
Profile parse_profile(std::string_view text, std::string_view origin);

/// The text of a profile with all of `news`, and whatever else `earlier` holds, known to us or not.
/// `earlier` is empty or has passed parse_profile.
std::string merge_profile(std::string_view earlier, const Profile& news);

}  // namespace deltatune
