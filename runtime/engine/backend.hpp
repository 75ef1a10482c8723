#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/support/data_type.hpp"

namespace deltatune {

/// Everything a sequence remembers, in host memory and in one layout for every backend.
struct Snapshot {
  int length = 0;
  std::vector<float> recurrent;  ///< [DeltaNet layer][value head][value][key]
  std::vector<float> history;  ///< [DeltaNet layer][taps - 1, oldest first][channel], before the convolution
  DataType kv_type = DataType::f32;
  std::vector<std::byte> kv;  ///< [attention layer][key, value][KV head][length][channel]
  std::vector<float> hidden;  ///< The last token's, after the final norm. Empty at length 0.
  std::vector<float> logits;  ///< Likewise.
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
class SequenceState {
 public:
  virtual ~SequenceState() = default;

  /// Throws if the logits come out non-finite; only reset and restore are valid after that.
  virtual void append(std::span<const std::int32_t> ids) = 0;

  /// Appends too, and gives the log-probability of each id but the first, given all before it.
  virtual std::vector<float> score(std::span<const std::int32_t> ids) = 0;

  [[nodiscard]] virtual int length() const = 0;
  [[nodiscard]] virtual std::vector<float> logits() const = 0;
  [[nodiscard]] virtual std::vector<float> hidden() const = 0;

  /// The lowest id with the largest logit, padding rows aside.
  [[nodiscard]] virtual std::int32_t best_token() const = 0;

  virtual void reset() = 0;
  [[nodiscard]] virtual std::unique_ptr<SequenceState> fork() const = 0;
  [[nodiscard]] virtual Snapshot snapshot() const = 0;
  virtual void restore(const Snapshot& snapshot) = 0;
  [[nodiscard]] virtual StateAddresses addresses() const = 0;
};

struct MemoryNeeds {
  std::size_t weights = 0;
  std::size_t scratch = 0;
  std::size_t per_sequence = 0;
  std::size_t per_token = 0;  ///< Of a sequence's capacity.
};

/// A model ready to run, on the CPU or on a device. It must outlive its sequences, which may be used
/// from different threads.
class Backend {
 public:
  virtual ~Backend() = default;

  /// `stream` is a CUstream of the caller's, or null.
  virtual std::unique_ptr<SequenceState> start(int capacity, void* stream) = 0;
  [[nodiscard]] virtual MemoryNeeds memory() const = 0;
};

}  // namespace deltatune
