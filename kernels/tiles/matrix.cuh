#pragma once

#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

/// A row-major matrix in shared memory, or a submatrix of one.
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

}  // namespace deltatune::kernels
