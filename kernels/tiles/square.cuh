// Matrix products of 16 x 16 tiles (squares) in shared memory, one warp each, for generations without
// mma.sync. Halves are multiplied by WMMA, and floats by scalar arithmetic.
#pragma once

#include "kernels/arch/wmma.cuh"
#include "kernels/tiles/matrix.cuh"
#include "kernels/tiles/shared_tile.cuh"

namespace deltatune::kernels {

constexpr int square_side = 16;

/// An accumulator. Which eight elements a lane holds depends on the GPU, but is the same in every Square.
using Square = WmmaAccumulator;

template <bool transposed = false>
DT_DEVICE WmmaFragment<true, !transposed> a_fragment(Matrix<Half> a) {
  return {a.data, a.stride};
}

template <OperandLayout order>
DT_DEVICE WmmaFragment<false, order == OperandLayout::k_by_n> b_fragment(Matrix<Half> b) {
  return {b.data, b.stride};
}

/// In scalar arithmetic a lane accumulates half a row.
DT_DEVICE int row_in_square() { return lane_index() % square_side; }
DT_DEVICE int column_in_square() { return lane_index() / square_side * vector_size; }

/// The lane's row of an A operand.
struct ScalarRow {
  Vector halves[2];
};

template <bool transposed = false>
DT_DEVICE ScalarRow a_fragment(Matrix<float> a) {
  const auto from = [&](int depth) {
    if constexpr (transposed) return vector_of([&](int i) { return *a.at(depth + i, row_in_square()); });
    return load(a.at(row_in_square(), depth));
  };
  return {{from(0), from(vector_size)}};
}

/// A B operand is read from shared memory as it is used.
template <OperandLayout order>
struct ScalarColumns : Matrix<float> {};

template <OperandLayout order>
DT_DEVICE ScalarColumns<order> b_fragment(Matrix<float> b) {
  return {b};
}

template <OperandLayout order>
DT_DEVICE void add_product(Square& sums, const ScalarRow& a, const ScalarColumns<order>& b) {
  DT_UNROLL
  for (int depth = 0; depth < square_side; depth += vector_size) {
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i) {
      const Vector line = load(order == OperandLayout::k_by_n ? b.at(depth + i, column_in_square())
                                                              : b.at(column_in_square() + i, depth));
      DT_UNROLL
      for (int j = 0; j < vector_size; ++j) {
        sums.values[order == OperandLayout::k_by_n ? j : i] +=
            a.halves[depth / vector_size][order == OperandLayout::k_by_n ? i : j] * line[j];
      }
    }
  }
}

/// Which accumulator elements a lane holds. WMMA does not document it, so this loads a tile of indices to
/// find out.
template <class Element>
class SquareLayout {
 public:
  /// The whole block calls this, with room for one square of floats.
  DT_DEVICE SquareLayout(float* room, int threads) {
    if constexpr (sizeof(Element) == 2) {
      for (int place = thread_index(); place < square_side * square_side; place += threads)
        room[place] = static_cast<float>(place);
      sync_block();
      const Square places = wmma_load(room, square_side);
      DT_UNROLL
      for (int i = 0; i < vector_size; ++i) places_[i] = nearest_integer(places.values[i]);
    } else {
      DT_UNROLL
      for (int i = 0; i < vector_size; ++i)
        places_[i] = row_in_square() * square_side + column_in_square() + i;
    }
  }

  /// Calls `visit(sum, its row, its column)` for the lane's share of the square that starts here.
  template <class Accumulator, class Visit>
  DT_DEVICE void for_each(Accumulator& sums, int row, int column, Visit visit) const {
    DT_UNROLL
    for (int i = 0; i < vector_size; ++i)
      visit(sums.values[i], row + static_cast<int>(places_[i] / square_side),
            column + static_cast<int>(places_[i] % square_side));
  }

 private:
  u32 places_[vector_size] = {};
};

}  // namespace deltatune::kernels
