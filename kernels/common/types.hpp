// Types shared by the host and the kernels. NVRTC reads this too, so it includes nothing.
#pragma once

namespace deltatune::kernels {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

constexpr int warp_size = 32;
constexpr int warpgroup_size = 4 * warp_size;

/// Kernels move 16-bit values eight at a time, so every row is a multiple of this.
constexpr int vector_size = 8;

/// BF16 from sm_80 on, F16 before.
struct Half {
  u16 bits;
};

struct Packed {
  u32 pairs[vector_size / 2];  ///< Two Halves each.
};

struct alignas(8) Float2 {
  float x, y;
};

struct Float4 {
  float values[4];
};

/// A CUtensorMap: the TMA descriptor of a tiled matrix.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

constexpr int ceil_div(int value, int divisor) { return (value + divisor - 1) / divisor; }
constexpr int round_up(int value, int multiple) { return ceil_div(value, multiple) * multiple; }
constexpr int smaller(int a, int b) { return a < b ? a : b; }
constexpr int larger(int a, int b) { return a > b ? a : b; }

/// A row-major matrix in shared memory.
struct Padded {
  int offset;
  int stride;
};

/// Hands out offsets in a block's shared memory, in the order asked.
struct SharedLayout {
  int bytes = 0;

  /// The 128-byte swizzle repeats every 1024 bytes and must start on such a boundary.
  constexpr int tile(int rows, int columns) { return take(rows * columns * 2, 1024); }
  constexpr int floats(int count) { return take(count * 4, 32); }
  constexpr int barriers(int count) { return take(count * 8, 8); }

  /// Sixteen bytes of padding per row spread a column over the banks and keep the stride one that WMMA
  /// allows.
  constexpr Padded padded(int rows, int columns, int element_bytes) {
    return {take(rows * (columns * element_bytes + 16), 32), columns + 16 / element_bytes};
  }

  constexpr int take(int size, int alignment) {
    const int offset = round_up(bytes, alignment);
    bytes = offset + size;
    return offset;
  }
};

}  // namespace deltatune::kernels
