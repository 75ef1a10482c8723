#pragma once

#include <vector>

#include "kernels/common/storage.hpp"
#include "runtime/device/device.hpp"
#include "runtime/model/tensor.hpp"

namespace deltatune {

/// Matrices of one width that are stacked into one on the device. Unless stored as Halves, they share a type.
struct MatrixStack {
  std::vector<const Tensor*> matrices;
  kernels::Storage storage;
  std::size_t rows = 0;  ///< Those that the matrices do not fill are zero.
  bool gated = false;    ///< The upper half is SwiGLU's gate.

  [[nodiscard]] std::size_t columns() const { return matrices.front()->columns; }
  [[nodiscard]] std::size_t bytes() const {
    return storage.bytes(static_cast<kernels::i64>(rows) * static_cast<kernels::i64>(columns()));
  }
};

/// Sends matrices to a device in pieces, so that neither side ever holds a second copy of one.
class MatrixUploader {
 public:
  /// The device memory that an uploader holds while it lives.
  static constexpr std::size_t piece_bytes = 32 << 20;

  explicit MatrixUploader(Device& device) : device_(device) {}

  void upload(const MatrixStack& stack, std::byte* to);

  /// Converts a row to the device's 16-bit type. A weight that F16 cannot hold is an error.
  void convert(const Tensor& tensor, std::size_t row, kernels::Half* to) const;

 private:
  void gather(const MatrixStack& stack, std::size_t first_row, std::size_t rows, std::size_t row_bytes);

  Device& device_;
  std::vector<std::byte> piece_;
  Buffer blocks_;  ///< A piece's blocks on the device, before Repack.
};

}  // namespace deltatune
