#pragma once

#include "kernels/common/step.hpp"
#include "runtime/device/device.hpp"
#include "runtime/backend/backend.hpp"
#include "runtime/model/shape.hpp"

namespace deltatune {

/// How many elements each part of a sequence's state has.
struct StateSizes {
  explicit StateSizes(const ModelShape& shape);

  std::size_t recurrent, history, hidden, logits;
  std::size_t cache_matrices, cache_columns;

  [[nodiscard]] std::size_t fixed_bytes() const;
  [[nodiscard]] std::size_t bytes_per_token() const {
    return cache_matrices * cache_columns * sizeof(kernels::Half);
  }
};

/// One sequence's state on a device, all zero at first. Like the device, it only enqueues its work.
class StateMemory {
 public:
  StateMemory(Device& device, const ModelShape& shape, int capacity);

  [[nodiscard]] kernels::Step step(int tokens, int position) const;
  [[nodiscard]] StateAddresses addresses() const;

  /// Old rows may stay in the cache, as they are finite.
  void forget();
  void clear();

  void copy_from(const StateMemory& other, int length);
  [[nodiscard]] Snapshot download(int length) const;
  void upload(const Snapshot& snapshot);

  [[nodiscard]] std::vector<float> logits() const { return floats(step_.logits, sizes_.logits); }
  [[nodiscard]] std::vector<float> hidden() const { return floats(step_.hidden, sizes_.hidden); }

 private:
  [[nodiscard]] std::vector<float> floats(const float* from, std::size_t count) const;
  [[nodiscard]] kernels::Half* cache_matrix(std::size_t index) const;

  Device& device_;
  StateSizes sizes_;
  std::size_t bytes_ = 0;
  Buffer memory_;
  kernels::Step step_{};
};

}  // namespace deltatune
