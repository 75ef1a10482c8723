#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "deltatune/error.hpp"
#include "runtime/sampling/sampler.hpp"
#include "runtime/support/data_type.hpp"

namespace deltatune {

using Ids = std::span<const Token>;

/// Everything a sequence remembers, in host memory and in one layout for every backend.
struct Snapshot {
  int length = 0;
  std::vector<float> recurrent;  ///< [DeltaNet layer][value head][value][key]
  std::vector<float> history;  ///< [DeltaNet layer][taps - 1, oldest first][channel], before the convolution
  DataType kv_type = DataType::f32;
  std::span<const std::byte> kv;           ///< [attention layer][key, value][KV head][length][channel]
  std::shared_ptr<const void> kv_storage;  ///< Keeps `kv` alive, which may lie in a mapped file.
  std::vector<float> hidden;               ///< The last token's, after the final norm. Empty at length 0.
  std::vector<float> logits;               ///< Likewise.
};

/// Where a sequence's state lies in its backend's memory: a Snapshot's layout, with `kv_rows` for length.
struct StateAddresses {
  const float* recurrent = nullptr;
  const float* history = nullptr;
  const void* kv = nullptr;
  DataType kv_type = DataType::f32;
  std::int64_t kv_rows = 0;
};

/// One sequence on one backend. The caller has checked ids and capacity. Calls return when the work is done.
/// Those that need more memory than is free throw OutOfMemory, and change nothing.
class SequenceState {
 public:
  virtual ~SequenceState() = default;

  /// Throws if the logits come out non-finite; only reset and restore are valid after that.
  virtual void append(Ids ids) = 0;

  /// Appends too, and gives the log-probability of each id, given all before it. A sequence's first has NaN.
  virtual std::vector<float> score(Ids ids) = 0;

  [[nodiscard]] virtual int length() const = 0;
  [[nodiscard]] virtual std::vector<float> logits() const = 0;
  [[nodiscard]] virtual std::vector<float> hidden() const = 0;

  /// The lowest id with the largest logit, padding rows aside.
  [[nodiscard]] virtual Token best_token() const = 0;

  virtual void reset() = 0;

  /// For both, `capacity` is at least the length.
  [[nodiscard]] virtual std::unique_ptr<SequenceState> fork(int capacity) const = 0;
  virtual void set_capacity(int capacity) = 0;

  [[nodiscard]] virtual Snapshot snapshot() const = 0;

  /// The snapshot's values are finite.
  virtual void restore(const Snapshot& snapshot) = 0;

  /// A fork first takes a copy of the cache that it shares.
  [[nodiscard]] virtual StateAddresses addresses() const = 0;
};

/// The card is too full for now. Freeing sequences may help.
class OutOfMemory : public Error {
 public:
  explicit OutOfMemory(const std::string& message) : Error(ErrorKind::unavailable, message) {}
};

struct MemoryNeeds {
  std::size_t weights = 0;
  std::size_t scratch = 0;
  std::size_t per_sequence = 0;
  std::size_t per_token = 0;  ///< Of a sequence's capacity.
};

struct Addition {
  SequenceState* sequence;
  Ids ids;
};

struct Draw {
  const SequenceState* sequence;  ///< Not empty.
  const Sampler* sampler;
};

/// What to report of some ids.
enum class Reading {
  scores,       ///< As SequenceState::score.
  last_hidden,  ///< After the final norm, as is the next.
  mean_hidden,
};

/// A model ready to run, on the CPU or on a device. It must outlive its sequences, which may be used
/// from different threads. The calls for many sequences take any amount of work, none of it empty.
class Backend {
 public:
  virtual ~Backend() = default;

  /// `stream` is a CUstream of the caller's, or null.
  virtual std::unique_ptr<SequenceState> start(int capacity, void* stream) = 0;
  [[nodiscard]] virtual MemoryNeeds memory() const = 0;

  /// To distinct sequences. Gives what each one's own `append` would have thrown, or null.
  virtual std::vector<std::exception_ptr> append(std::span<const Addition> additions) = 0;

  /// Reads each continuation as if it alone followed `prefix`, which may be empty and stays as it is. Its
  /// capacity is no limit. Throws if a value is not finite.
  virtual std::vector<std::vector<float>> read(const SequenceState& prefix,
                                               std::span<const Ids> continuations, Reading reading) = 0;

  /// Chooses each sequence's next token, and appends none.
  virtual std::vector<Drawn> draw(std::span<const Draw> draws) = 0;
};

}  // namespace deltatune
