// Reads a row-major matrix of any weight type.
#pragma once

#include "kernels/common/storage.hpp"
#include "kernels/tiles/vector.cuh"
#include "kernels/weights/blocks.hpp"

namespace deltatune::kernels {

/// Loads eight weights from index `first` on. Blocks are dequantized; Halves stay packed until `widen`.
template <Storage storage>
DT_DEVICE auto fetch_weights(const void* matrix, u64 first) {
  if constexpr (storage.layout == Storage::halves) {
    return load_packed(static_cast<const Half*>(matrix) + first);
  } else {
    static_assert(storage.layout == Storage::blocks);
    constexpr int size = block_size(storage.type()).weights;
    const auto* block = static_cast<const Block<storage.type()>*>(matrix) + first / size;
    // Saying that the place is a multiple of eight lets the compiler decode the scales once.
    const u32 place = first % size / vector_size * vector_size;
    return vector_of([&](int i) { return size == 1 ? block[i].weight(0) : block->weight(place + i); });
  }
}

}  // namespace deltatune::kernels
