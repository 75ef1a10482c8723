#include "runtime/ops/problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "kernels/common/types.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/rounding.hpp"

namespace deltatune {
namespace {

constexpr std::array token_buckets{1, 8, 32, 128, 512, 1024, 2048, 4096, 8192};
constexpr std::array batch_buckets{8, 64};
constexpr std::array gemv_buckets{2, 4};
constexpr int step_context = 1024;
constexpr int middle_context_from = 512;
constexpr int long_context_from = 4096;

Key key_after(const Task& task, int tokens, int context) {
  return Key::of(task, tokens, uses_kv_cache(task.operation) ? typical_context(tokens, context) : 0);
}

void add_keys(std::set<Key>& keys, const ModelShape& shape, int tokens, int context) {
  for (const auto& [task, runs] : tasks_of(shape)) {
    const auto is_tuned_at = record_of(task.operation).is_tuned_at;
    if (is_tuned_at == nullptr || is_tuned_at(shape, tokens)) keys.insert(key_after(task, tokens, context));
  }
}

/// One decode step of several sequences.
void add_batch_keys(std::set<Key>& keys, const ModelShape& shape, int sequences) {
  for (const auto& [task, runs] : tasks_of(shape)) {
    if (is_schedule(task.operation)) continue;
    Key key = key_after(task, 1, 0);
    (is_mixer(task.operation) ? key.sequences : key.tokens) = sequences;
    keys.insert(key);
  }
}

/// Short rounds of speculative decoding. Only quantised weights have a variant of their own there.
void add_gemv_keys(std::set<Key>& keys, const ModelShape& shape, int rows) {
  for (const auto& [task, runs] : tasks_of(shape)) {
    if (is_projection(task.operation) && projection_of(shape, task).storage.layout == Storage::slabs)
      keys.insert(Key::of(task, rows, 0));
  }
}

auto kind_of(const Key& key) {
  return std::tuple(key.task(), key.tokens == 1, key.tokens <= few_tokens, key.sequences == 1,
                    typical_context(key.tokens, key.context));
}

}  // namespace

int typical_context(int tokens, int context) {
  if (context >= long_context_from) return long_context;
  if (tokens <= few_tokens) return step_context;
  // A prompt that is longer than such a context attends mostly to itself.
  return context >= middle_context_from && tokens < middle_context ? middle_context : 0;
}

int padded_rows(int tokens) {
  if (tokens <= 8) return power_of_two_from(tokens);
  const auto sixteenth = static_cast<int>(std::bit_floor(static_cast<unsigned>(tokens)) / 16);
  return kernels::round_up(tokens, tokens <= 128 ? 16 : std::max(32, sixteenth));
}

bool is_batch_bucket(int rows) {
  return std::ranges::count(batch_buckets, rows) > 0 && std::ranges::count(token_buckets, rows) == 0;
}

std::vector<Key> tuning_keys(const ModelShape& shape) {
  std::set<Key> keys;
  if (shape.experts == 0) keys.insert(mlp_key);
  for (const int tokens : token_buckets) {
    for (const int context : context_buckets) add_keys(keys, shape, tokens, context);
  }
  for (const int sequences : batch_buckets) add_batch_keys(keys, shape, sequences);
  for (const int rows : gemv_buckets) add_gemv_keys(keys, shape, rows);
  if (shape.max_positions >= prefill_key.tokens) keys.insert(prefill_key);
  return {keys.begin(), keys.end()};
}

std::vector<Key> tuning_keys(const ModelShape& shape, const std::vector<int>& prompt_lengths) {
  std::set<Key> keys;
  for (const int length : prompt_lengths) {
    const int rows = padded_rows(std::min(length, token_buckets.back()));
    add_keys(keys, shape, rows, 0);
    if (length >= mlp_key.tokens && shape.experts == 0) keys.insert(mlp_key);
    if (length <= token_buckets.back()) continue;
    add_keys(keys, shape, rows, length);
    if (shape.max_positions >= prefill_key.tokens) keys.insert(prefill_key);
  }
  return {keys.begin(), keys.end()};
}

Key nearest_key(const std::set<Key>& keys, const Key& size) {
  Key nearest = size;
  double least = std::numeric_limits<double>::infinity();
  for (const Key& key : keys) {
    if (kind_of(key) != kind_of(size)) continue;
    const double distance =
        std::abs(std::log(1.0 * key.tokens * key.sequences / size.tokens / size.sequences));
    if (distance < least) {
      least = distance;
      nearest = key;
    }
  }
  return nearest;
}

Key at_precision(Precision precision, const ModelShape& shape, Key key) {
  if (key.part.type && is_projection(key.operation) &&
      projection_of(shape, key.task()).storage.layout == Storage::slabs)
    key.part.activation_bits =
        key.part.type == WeightType::fp8 ? precision.fp8_activation_bits : precision.activation_bits;
  if (uses_kv_cache(key.operation)) key.part.kv_bits = precision.kv_bits;
  return key;
}

int value_of(const Knobs& knobs, std::string_view name) {
  const auto knob = knobs.find(name);
  if (knob == knobs.end()) throw std::logic_error(fmt::format("there is no knob {}", name));
  return knob->second;
}

std::string describe(const Choice& choice) {
  std::string text = choice.variant;
  for (const auto& [name, value] : choice.knobs) text += fmt::format(" {}={}", name, value);
  if (!choice.algorithm.empty()) text += " algorithm=" + hash_of(choice.algorithm).substr(0, 6);
  return text;
}

}  // namespace deltatune
