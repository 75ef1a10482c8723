#pragma once

#include <array>
#include <compare>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "runtime/device/target.hpp"
#include "runtime/ops/tasks.hpp"

namespace deltatune {

/// What a choice is stored under, and the size it is measured at.
struct Key {
  Operation operation{};
  int tokens = 0;
  int context = 0;  ///< Tokens already in the cache. 0 for all but attention and the persistent step.
  Part part;
  int sequences = 1;  ///< Each with up to `tokens`. Only mixers tell sequences apart.

  [[nodiscard]] Task task() const { return {operation, part}; }
  static Key of(const Task& task, int tokens, int context = 0) {
    return {task.operation, tokens, context, task.part};
  }

  bool operator==(const Key&) const = default;
  auto operator<=>(const Key& other) const {
    return std::tuple(task(), sequences, tokens, context) <=>
           std::tuple(other.task(), other.sequences, other.tokens, other.context);
  }
};

/// No pass takes more tokens, or more sequences.
constexpr int longest_slice = 16384;
constexpr int most_sequences = 256;

/// Up to this many tokens are memory-bound like decode: reading the weights and the cache takes all the time.
constexpr int few_tokens = 16;

/// With fewer tokens, a projection has no second tile to hide the first one's convolution behind.
constexpr int shortest_convolving = 1024;

/// The one size at which each schedule is measured: long enough for all its values to differ.
inline constexpr Key mlp_key{Operation::mlp, 8192};
inline constexpr Key prefill_key{Operation::prefill, 2 * longest_slice};

constexpr int middle_context = 2048;
constexpr int long_context = 16384;

/// A context from each of attention's buckets.
inline constexpr std::array context_buckets{0, middle_context, long_context};

/// The context at which attention is measured for the bucket that this size falls in.
int typical_context(int tokens, int context);

/// The rows that a pass over `tokens` is launched with. Few values occur, so few graphs do.
int padded_rows(int tokens);

/// Whether a full tune measures projections of this many rows only for decode steps of that many sequences.
bool is_batch_bucket(int rows);

/// The keys that a full tune measures for this shape.
std::vector<Key> tuning_keys(const ModelShape& shape);

/// The keys that prompts of these lengths use.
std::vector<Key> tuning_keys(const ModelShape& shape, const std::vector<int>& prompt_lengths);

/// Of the keys with the same task and of the same kind, the one nearest in size by ratio. Without any, `size`
/// itself. Kinds are one, a few or more tokens; one or many sequences; and the buckets of context.
Key nearest_key(const std::set<Key>& keys, const Key& size);

/// The settings that choose no variant, but which entries of a profile apply.
struct Precision {
  int activation_bits = 16;  ///< The fewest that a GEMM may quantize its input to.
  int kv_bits = 16;
  int fp8_activation_bits = activation_bits;  ///< The same for GEMMs whose weights are FP8.
};

/// The key under which an operation is tuned at this precision.
Key at_precision(Precision precision, const ModelShape& shape, Key key);

struct Problem {
  ModelShape shape;
  Target target;
  Key key;
};

inline Projection projection_of(const Problem& problem) {
  return projection_of(problem.shape, problem.key.task());
}

using Knobs = std::map<std::string, int, std::less<>>;

/// The knob must be there.
int value_of(const Knobs& knobs, std::string_view name);
inline int value_of(const Knobs& knobs, std::string_view name, int if_absent) {
  return knobs.contains(name) ? value_of(knobs, name) : if_absent;
}

/// A variant and its settings.
struct Choice {
  std::string variant;
  Knobs knobs;
  std::string algorithm;  ///< The cuBLASLt algorithm, if the variant calls it. Empty: the library picks.
  bool replaces_a_faulty_default =
      false;  ///< If so, it serves its whole bucket, however well it suits a length.

  auto operator<=>(const Choice&) const = default;
};

inline bool multiplies_in_fp8(const Choice& choice) { return choice.variant.starts_with("fp8_"); }

/// Such as "wgmma chunk=64 segments=8". An algorithm is shown as a short hash.
std::string describe(const Choice& choice);

}  // namespace deltatune
