#include "runtime/engine/matrix.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/quant/launch.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

using kernels::Storage;

struct SourceRow {
  const Tensor* matrix;  ///< Null for a row of zeros.
  std::size_t row;
};

SourceRow source_of(const MatrixStack& stack, std::size_t row) {
  if (stack.gated && stack.storage.layout == Storage::slabs) row = row % 2 * (stack.rows / 2) + row / 2;
  for (const Tensor* matrix : stack.matrices) {
    if (row < matrix->rows) return {matrix, row};
    row -= matrix->rows;
  }
  return {};
}

/// Whether the host's bytes already have the device's layout and type.
bool can_go_as_it_is(const Tensor& matrix, Storage storage, const Target& target) {
  const WeightType wanted =
      storage.layout == Storage::halves ? weight_type_of(target.half_type()) : storage.type();
  return storage.layout != Storage::slabs && matrix.type == wanted && matrix.row_order.empty() &&
         matrix.sections.empty() && matrix.scales.empty();
}

}  // namespace

void MatrixUploader::upload(const MatrixStack& stack, std::byte* to) {
  const Storage storage = stack.storage;
  const auto columns = static_cast<kernels::i64>(stack.columns());
  const auto place_of = [&](std::size_t row) {
    return to + storage.bytes(static_cast<kernels::i64>(row) * columns);
  };
  const std::size_t row_bytes =
      storage.layout == Storage::halves ? storage.bytes(columns) : bytes_of(storage.type(), columns);

  std::size_t first = 0;
  for (const Tensor* matrix : stack.matrices) {
    if (!can_go_as_it_is(*matrix, storage, device_.info().target)) break;
    device_.upload(place_of(first), matrix->data, matrix->rows * row_bytes);
    first += matrix->rows;
  }

  const std::size_t piece_rows = piece_bytes / row_bytes / kernels::slab_rows * kernels::slab_rows;
  for (; first < stack.rows; first += piece_rows) {
    const std::size_t rows = std::min(piece_rows, stack.rows - first);
    gather(stack, first, rows, row_bytes);
    if (storage.layout != Storage::slabs) {
      device_.upload(place_of(first), piece_.data(), rows * row_bytes);
      continue;
    }
    if (!blocks_) blocks_ = device_.allocate(piece_bytes);
    device_.upload(blocks_.get(), piece_.data(), rows * row_bytes);
    device_.load(std::array{spec_of(kernels::Repack{storage})});
    device_.launch(
        kernels::Repack{storage},
        {static_cast<int>(columns / kernels::slab_columns), static_cast<int>(rows / kernels::slab_rows)},
        {reinterpret_cast<const kernels::u8*>(blocks_.get()),
         reinterpret_cast<kernels::u8*>(place_of(first))});
  }
}

void MatrixUploader::gather(const MatrixStack& stack, std::size_t first_row, std::size_t rows,
                            std::size_t row_bytes) {
  constexpr std::size_t rows_at_once = 256;
  piece_.resize(std::max(piece_.size(), rows * row_bytes));
  parallel_for((rows + rows_at_once - 1) / rows_at_once, [&](std::size_t share) {
    for (std::size_t i = share * rows_at_once; i < std::min(rows, (share + 1) * rows_at_once); ++i) {
      std::byte* to = &piece_[i * row_bytes];
      const auto [matrix, row] = source_of(stack, first_row + i);
      if (matrix == nullptr) {
        std::memset(to, 0, row_bytes);
      } else if (stack.storage.layout == Storage::halves) {
        convert(*matrix, row, reinterpret_cast<kernels::Half*>(to));
      } else {
        matrix->copy_blocks(row, to);
      }
    }
  });
}

void MatrixUploader::convert(const Tensor& tensor, std::size_t row, kernels::Half* to) const {
  constexpr float f16_limit = 65520;
  const Target& target = device_.info().target;
  std::vector<float> values(tensor.columns);
  tensor.read(row * tensor.columns, values);
  if (target.half_type() == DataType::f16) {
    const auto too_large =
        std::ranges::find_if(values, [](float value) { return std::abs(value) >= f16_limit; });
    if (too_large != values.end()) {
      throw unavailable(
          "{} holds {}, which overflows the F16 that sm_{} computes in; use a card from sm_80 on, or "
          "--device cpu",
          tensor.name, *too_large, target.sm);
    }
  }
  narrow(values, target.half_type(), to);
}

}  // namespace deltatune
