#pragma once

#include <array>
#include <compare>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/device/target.hpp"
#include "runtime/model/shape.hpp"

namespace deltatune {

enum class Operation {
  deltanet_in,    ///< Norm and projection.
  deltanet,       ///< Projected rows to the gated norm's output.
  deltanet_out,   ///< Projection, added to the residual.
  attention_in,   ///< Norm and projection.
  attention,      ///< Projected rows to the gated output.
  attention_out,  ///< Projection, added to the residual.
  mlp_up,         ///< Norm, gate and up projections, SwiGLU.
  mlp_down,       ///< Projection, added to the residual.
  mlp,            ///< How many tokens go through the two above at a time.
  prefill,        ///< How many tokens go through the whole model at a time.
};

inline constexpr std::array all_operations{
    Operation::deltanet_in, Operation::deltanet,      Operation::deltanet_out, Operation::attention_in,
    Operation::attention,   Operation::attention_out, Operation::mlp_up,       Operation::mlp_down,
    Operation::mlp,         Operation::prefill};

std::string_view name_of(Operation operation);
std::optional<Operation> parse_operation(std::string_view name);

/// These two only arrange other operations, so they can be measured only on the whole model.
constexpr bool is_schedule(Operation operation) {
  return operation == Operation::mlp || operation == Operation::prefill;
}

/// What a choice is stored under, and the size it is measured at.
struct Key {
  Operation operation{};
  int tokens = 0;
  int context = 0;  ///< Tokens already in the cache. 0 for all but attention.

  auto operator<=>(const Key&) const = default;
};

/// No pass takes more tokens.
constexpr int longest_slice = 16384;

/// The one size at which each schedule is measured: long enough for all its values to differ.
inline constexpr Key mlp_key{Operation::mlp, 8192};
inline constexpr Key prefill_key{Operation::prefill, 2 * longest_slice};

/// Attention's choices depend on the context only by whether it is long. This is the one measured for its
/// kind.
int typical_context(int tokens, int context);

/// The rows that a pass over `tokens` is launched with. Few values occur, so few graphs do.
int padded_rows(int tokens);

/// The keys that a full tune measures for this shape, schedules last.
std::vector<Key> tuning_keys(const ModelShape& shape);

/// The keys that prompts of these lengths use.
std::vector<Key> tuning_keys(const ModelShape& shape, const std::vector<int>& prompt_lengths);

/// Of the keys with the same operation and kind of context, the one nearest in tokens by ratio. A single
/// token is a kind of its own. Without any, `size` itself.
Key nearest_key(const std::set<Key>& keys, const Key& size);

/// How often a pass through the model runs the operation.
int runs_per_pass(const ModelShape& shape, Operation operation);

struct Problem {
  ModelShape shape;
  Target target;
  Key key;
};

using Knobs = std::map<std::string, int, std::less<>>;

/// The knob must be there.
inline int value_of(const Knobs& knobs, std::string_view name) { return knobs.find(name)->second; }

/// A variant and its settings.
struct Choice {
  std::string variant;
  Knobs knobs;
  std::string algorithm;  ///< Of cuBLASLt, for the variant that calls it. Empty: the library picks.

  auto operator<=>(const Choice&) const = default;
};

/// Such as "wgmma chunk=64 segments=8". An algorithm is shown as a short hash.
std::string describe(const Choice& choice);

}  // namespace deltatune
