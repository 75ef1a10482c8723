// ldmatrix, stmatrix, mma and wgmma, with the register layouts of the PTX manual.
#include <cstring>

#include "kernels/weights/float_blocks.hpp"
#include "tests/simulator/processor.hpp"

namespace deltatune::simulator {
namespace {

using Square = std::array<std::array<float, 16>, 16>;

/// Calls `move(a lane's 16-bit register half, its place in memory)` for all four 8 x 8 matrices.
template <class Shares, class Move>
void for_each_element(Shares share, bool transposed, Move move) {
  for (int matrix = 0; matrix < 4; ++matrix) {
    for (int element = 0; element < 64; ++element) {
      const int row = transposed ? element % 8 : element / 8;
      const int column = transposed ? element / 8 : element % 8;
      move(share(element / 2).pairs + matrix, element % 2 * 16, share(8 * matrix + row).row[column]);
    }
  }
}

template <class Registers>
Square first_operand(Registers registers_of, const float* values) {
  Square a{};
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      float* pair = &a[lane / 4 + i % 2 * 8][lane % 4 * 2 + i / 2 * 8];
      pair[0] = values[registers_of(lane)[i] & 0xffffU];
      pair[1] = values[registers_of(lane)[i] >> 16];
    }
  }
  return a;
}

float e4m3_at(u32 word, int byte) { return kernels::e4m3_value(word >> 8 * byte & 0xffU); }

/// The first or the second 16 columns of an A operand in E4M3.
template <class Registers>
Square e4m3_operand(Registers registers_of, int half) {
  Square a{};
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < 8; ++i)
      a[lane / 4 + i / 4 * 8][lane % 4 * 4 + i % 4] = e4m3_at(registers_of(lane)[2 * half + i / 4], i % 4);
  }
  return a;
}

/// Eight columns of an MMA, into four accumulator registers per lane. `b` is [k][8].
template <class Accumulator>
void multiply_eight(const Square& a, const std::array<std::array<float, 8>, 16>& b, bool add,
                    Accumulator sums_of) {
  for (int row = 0; row < 16; ++row) {
    std::array<float, 8> products{};
    for (int k = 0; k < 16; ++k) {
      for (int n = 0; n < 8; ++n) products[n] += a[row][k] * b[k][n];
    }
    for (int n = 0; n < 8; ++n) {
      float& sum = sums_of(row % 8 * 4 + n / 2)[row / 8 * 2 + n % 2];
      sum = (add ? sum : 0) + products[n];
    }
  }
}

/// A matrix descriptor with the 128-byte swizzle or, along k, the 64-byte one.
struct Described {
  const u8* shared;
  u32 shared_bytes;
  const float* values;
  u64 descriptor;
  bool k_major;

  /// `outer` is the row of A, or the column of B.
  [[nodiscard]] u32 bits_at(u32 outer, u32 k) const {
    const auto field = [&](int shift) { return static_cast<u32>(descriptor >> shift & 0x3fffU) * 16; };
    const u32 width = 256 >> (descriptor >> 62);
    const u32 offset = k_major ? outer / 8 * field(32) + outer % 8 * width + k * 2
                               : outer / 64 * field(16) + outer % 64 * 2 + k / 8 * field(32) + k % 8 * 128;
    const u32 address = swizzled(field(0) + offset, width);
    if ((width != 128 && (width != 64 || !k_major)) || address >= shared_bytes)
      Scheduler::fail("invalid matrix descriptor");
    Half value{};
    std::memcpy(&value, shared + address, sizeof value);
    return value.bits;
  }

  [[nodiscard]] float at(u32 outer, u32 k) const { return values[bits_at(outer, k)]; }
  [[nodiscard]] float code_at(int outer, int k) const { return e4m3_at(bits_at(outer, k / 2), k % 2); }
};

}  // namespace

void Processor::load_matrices(u32* pairs, const Half* row, bool transposed) {
  struct Share {
    u32* pairs;
    const Half* row;
  };
  require_shared(row, 16);
  std::fill_n(pairs, 4, 0);
  scheduler_.converge(Share{pairs, row}, [&](auto share) {
    for_each_element(share, transposed,
                     [](u32* pair, int shift, Half value) { *pair |= u32{value.bits} << shift; });
  });
}

void Processor::store_matrices(Half* row, const u32* pairs, bool transposed) {
  struct Share {
    const u32* pairs;
    Half* row;
  };
  require_shared(row, 16);
  scheduler_.converge(Share{pairs, row}, [&](auto share) {
    for_each_element(share, transposed,
                     [](const u32* pair, int shift, Half& value) { value.bits = *pair >> shift; });
  });
}

void Processor::mma(float* sums, const u32* a, u32 b0, u32 b1, bool f16) {
  struct Share {
    float* sums;
    const u32* a;
    std::array<u32, 2> b;
  };
  const float* values = f16 ? f16_values : half_values;
  scheduler_.converge(Share{sums, a, {b0, b1}}, [&](auto share) {
    std::array<std::array<float, 8>, 16> b{};
    for (int lane = 0; lane < lanes; ++lane) {
      for (int i = 0; i < 4; ++i)
        b[lane % 4 * 2 + i % 2 + i / 2 * 8][lane / 4] =
            values[share(lane).b[i / 2] >> (i % 2 * 16) & 0xffffU];
    }
    multiply_eight(first_operand([&](int lane) { return share(lane).a; }, values), b, true,
                   [&](int lane) { return share(lane).sums; });
  });
}

void Processor::mma_int8(int* sums, const u32* a, u32 b) {
  struct Share {
    int* sums;
    const u32* a;
    u32 b;
  };
  scheduler_.converge(Share{sums, a, b}, [&](auto share) {
    for (int lane = 0; lane < lanes; ++lane) {
      for (int i = 0; i < 4; ++i) {
        const int column = lane % 4 * 2 + i % 2;
        for (int k = 0; k < 4; ++k)
          share(lane).sums[i] += dot_int8(share(lane / 4 * 4 + k).a[i / 2], share(4 * column + k).b);
      }
    }
  });
}

void Processor::mma_e4m3(float* sums, const u32* a, u32 b0, u32 b1) {
  struct Share {
    float* sums;
    const u32* a;
    std::array<u32, 2> b;
  };
  scheduler_.converge(Share{sums, a, {b0, b1}}, [&](auto share) {
    for (int half = 0; half < 2; ++half) {
      std::array<std::array<float, 8>, 16> b{};
      for (int lane = 0; lane < lanes; ++lane) {
        for (int i = 0; i < 4; ++i) b[lane % 4 * 4 + i][lane / 4] = e4m3_at(share(lane).b[half], i);
      }
      multiply_eight(e4m3_operand([&](int lane) { return share(lane).a; }, half), b, true,
                     [&](int lane) { return share(lane).sums; });
    }
  });
}

void Processor::wgmma(int columns, float* sums, WgmmaOperand a, u64 b, bool b_is_k_by_n, bool add) {
  scheduler_.converge(std::pair{sums, a.registers}, [&](auto share) {
    std::array<float*, lanes> all_sums{};
    for (int lane = 0; lane < lanes; ++lane) all_sums[lane] = share(lane).first;
    const bool in_registers = a.registers != nullptr;
    const Square registers =
        in_registers ? first_operand([&](int lane) { return share(lane).second; }, half_values) : Square{};
    const Described left{place.shared, static_cast<u32>(shared_bytes_), half_values, a.descriptor, true};
    const Described right{place.shared, static_cast<u32>(shared_bytes_), half_values, b, !b_is_k_by_n};
    const int first_row = place.thread / lanes % 4 * 16;

    warp_products().open.emplace_back([=] {
      Square rows = registers;
      for (int i = 0; !in_registers && i < 256; ++i)
        rows[i / 16][i % 16] = left.at(first_row + i / 16, i % 16);
      for (int column = 0; column < columns; column += 8) {
        std::array<std::array<float, 8>, 16> block{};
        for (int i = 0; i < 128; ++i) block[i / 8][i % 8] = right.at(column + i % 8, i / 8);
        multiply_eight(rows, block, add, [&](int lane) { return all_sums[lane] + column / 2; });
      }
    });
  });
}

void Processor::wgmma_e4m3(int columns, float* sums, u64 a, u64 b, bool add) {
  scheduler_.converge(sums, [&](auto share) {
    std::array<float*, lanes> all_sums{};
    for (int lane = 0; lane < lanes; ++lane) all_sums[lane] = share(lane);
    const Described left{place.shared, static_cast<u32>(shared_bytes_), nullptr, a, true};
    const Described right{place.shared, static_cast<u32>(shared_bytes_), nullptr, b, true};
    const int first_row = place.thread / lanes % 4 * 16;
    for (const int k : {0, 16}) {
      warp_products().open.emplace_back([=] {
        Square rows{};
        for (int i = 0; i < 256; ++i) rows[i / 16][i % 16] = left.code_at(first_row + i / 16, k + i % 16);
        for (int column = 0; column < columns; column += 8) {
          std::array<std::array<float, 8>, 16> block{};
          for (int i = 0; i < 128; ++i) block[i / 8][i % 8] = right.code_at(column + i % 8, k + i / 8);
          multiply_eight(rows, block, add || k > 0, [&](int lane) { return all_sums[lane] + column / 2; });
        }
      });
    }
  });
}

void Processor::wgmma_commit() {
  scheduler_.converge(0, [&](auto /*share*/) { warp_products().commit(); });
}

void Processor::wgmma_wait(int pending) {
  scheduler_.converge(0, [&](auto /*share*/) { warp_products().finish(pending); });
}

}  // namespace deltatune::simulator
