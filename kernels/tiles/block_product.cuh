// Products that a whole block computes from shared memory into shared memory, for generations without
// mma.sync. Operands in f32 use register-tiled arithmetic; Halves use WMMA. The caller places the barriers.
#pragma once

#include "kernels/arch/wmma.cuh"
#include "kernels/tiles/shared_tile.cuh"

namespace deltatune::kernels {

template <class T>
struct Matrix {
  T* data;
  int stride;

  [[nodiscard]] DT_DEVICE T* at(int row, int column) const { return data + row * stride + column; }
  [[nodiscard]] DT_DEVICE Matrix from(int row, int column) const { return {at(row, column), stride}; }
};

template <class T>
DT_DEVICE Matrix<T> matrix_at(Padded place) {
  return {shared_at<T>(place.offset), place.stride};
}

template <int rows, int columns, int threads, class T, class Source>
DT_DEVICE void load_matrix(Matrix<T> to, const Source* from, i64 stride) {
  for_each_vector<rows, columns, threads>(
      [&](int row, int column) { store(to.at(row, column), load(from + row * stride + column)); });
}

/// out[m x n] = a[m x k] b, or out += that. Warps take 16 x 16 tiles in turn.
template <int m, int n, int k, Order order, int threads>
DT_DEVICE void multiply_block(Matrix<float> out, Matrix<Half> a, Matrix<Half> b, bool add) {
  for (int tile = warp_index(); tile < m / 16 * (n / 16); tile += threads / warp_size) {
    const int row = tile / (n / 16) * 16;
    const int column = tile % (n / 16) * 16;
    WmmaSums sums = add ? wmma_load(out.at(row, column), out.stride) : WmmaSums{};
    DT_UNROLL
    for (int depth = 0; depth < k; depth += 16) {
      const Half* b_tile = order == Order::k_by_n ? b.at(depth, column) : b.at(column, depth);
      wmma_multiply<order == Order::k_by_n>(sums, a.at(row, depth), a.stride, b_tile, b.stride);
    }
    wmma_store(out.at(row, column), out.stride, sums);
  }
}

/// The same in f32. A thread holds up to 4 x 4 sums and reads its operands four values at a time.
template <int m, int n, int k, Order order, int threads>
DT_DEVICE void multiply_block(Matrix<float> out, Matrix<float> a, Matrix<float> b, bool add) {
  constexpr int rows = larger(1, smaller(4, m * n / (4 * threads)));
  constexpr int across = n / 4;
  for (int tile = thread_index(); tile < m / rows * across; tile += threads) {
    const int row = tile / across * rows;
    // Neighbouring threads must read neighbouring vectors of b, or neighbouring rows of it.
    const auto column = [&](int j) {
      return order == Order::k_by_n ? tile % across * 4 + j : tile % across + j * across;
    };

    float sums[rows][4] = {};
    for (int depth = 0; depth < k; depth += 4) {
      Float4 block[4];
      DT_UNROLL
      for (int j = 0; j < 4; ++j) {
        block[j] = load_four(order == Order::k_by_n ? b.at(depth + j, column(0)) : b.at(column(j), depth));
      }
      DT_UNROLL
      for (int i = 0; i < rows; ++i) {
        const Float4 left = load_four(a.at(row + i, depth));
        DT_UNROLL
        for (int term = 0; term < 16; ++term) {
          const int j = term % 4;
          const int d = term / 4;
          sums[i][j] += left.values[d] * (order == Order::k_by_n ? block[d].values[j] : block[j].values[d]);
        }
      }
    }
    DT_UNROLL
    for (int i = 0; i < 4 * rows; ++i) {
      float& sum = *out.at(row + i / 4, column(i % 4));
      sum = (add ? sum : 0) + sums[i / 4][i % 4];
    }
  }
}

}  // namespace deltatune::kernels
