#pragma once

#include "kernels/tiles/matrix.cuh"
#include "kernels/tiles/shared_tile.cuh"

namespace deltatune::kernels {

/// Stages a matrix from global to shared memory through the registers of a whole block. Without cp.async this
/// is how loads overlap with work: `fetch` the next one, compute, and `deliver` when its buffer is free.
/// `Held` is a vector as it waits in registers, which converts to Packed.
template <int rows, int columns, int threads, class Held = Packed>
class RegisterPrefetch {
  static constexpr int per_row = columns / vector_size;
  static constexpr int rows_at_once = threads / per_row;
  static constexpr int rounds = ceil_div(rows, rows_at_once);
  static_assert(threads % per_row == 0 && (rounds == 1 || rows % rows_at_once == 0));

 public:
  DT_DEVICE void fetch(const Half* from, int stride) {
    from += row() * stride + column();
    for_each_round([&](int round) { held_[round] = load_packed(from + round * rows_at_once * stride); });
  }

  /// Calls `get(row, column)` for each of this thread's vectors.
  template <class Get>
  DT_DEVICE void fetch(Get get) {
    for_each_round([&](int round) { held_[round] = get(row() + round * rows_at_once, column()); });
  }

  /// Calls `put(row, column, vector)` for each of this thread's vectors.
  template <class Put>
  DT_DEVICE void deliver(Put put) const {
    for_each_round([&](int round) { put(row() + round * rows_at_once, column(), held_[round]); });
  }

  DT_DEVICE void deliver(Matrix<Half> to) const {
    deliver([&](int row, int column, const Packed& vector) { store(to.at(row, column), vector); });
  }

  DT_DEVICE void deliver(Matrix<float> to) const {
    deliver([&](int row, int column, const Packed& vector) { store(to.at(row, column), widen(vector)); });
  }

  DT_DEVICE void deliver(SharedTile to) const {
    for_each_round([&](int round) {
      const int below = round * rows_at_once;
      store(to.from(below / 8 * 8, 0).at(row() + below % 8, column()), held_[round]);
    });
  }

 private:
  // Every thread keeps its column, so that all its addresses are one base plus a constant.
  static DT_DEVICE int row() { return static_cast<u32>(thread_index()) / per_row; }
  static DT_DEVICE int column() { return static_cast<u32>(thread_index()) % per_row * vector_size; }

  template <class Visit>
  static DT_DEVICE void for_each_round(Visit visit) {
    if (rows < rows_at_once && row() >= rows) return;
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) visit(round);
  }

  Held held_[rounds] = {};
};

}  // namespace deltatune::kernels
