// Eight neighbouring values in one thread: the unit of every vectorised load and store.
#pragma once

#include "kernels/arch/memory.cuh"
#include "kernels/arch/numbers.cuh"

namespace deltatune::kernels {

constexpr float log2_e = 1.44269504F;

constexpr bool half_is_bf16 = DT_SM >= 80;

/// F16 is too narrow for the residual stream of real models, so generations without BF16 keep it in f32.
#if DT_SM >= 80
using Residual = Half;
#else
using Residual = float;
#endif

struct Vector {
  float values[vector_size];

  DT_DEVICE float& operator[](int i) { return values[i]; }
  DT_DEVICE float operator[](int i) const { return values[i]; }
};

/// The vector whose element i is `element(i)`.
template <class Element>
DT_DEVICE Vector vector_of(Element element) {
  Vector result;
  DT_UNROLL
  for (int i = 0; i < vector_size; ++i) result[i] = element(i);
  return result;
}

DT_DEVICE Vector operator+(const Vector& a, const Vector& b) {
  return vector_of([&](int i) { return a[i] + b[i]; });
}
DT_DEVICE Vector operator*(const Vector& a, const Vector& b) {
  return vector_of([&](int i) { return a[i] * b[i]; });
}
DT_DEVICE Vector operator*(const Vector& a, float b) {
  return vector_of([&](int i) { return a[i] * b; });
}

DT_DEVICE Float2 operator+(Float2 a, Float2 b) { return {a.x + b.x, a.y + b.y}; }
DT_DEVICE Float2 operator*(Float2 a, Float2 b) { return {a.x * b.x, a.y * b.y}; }
DT_DEVICE Float2 operator*(Float2 a, float b) { return {a.x * b, a.y * b}; }
DT_DEVICE Float2 operator-(Float2 a, Float2 b) { return {a.x - b.x, a.y - b.y}; }

DT_DEVICE float dot(const Vector& a, const Vector& b) {
  float sum = 0;
  DT_UNROLL
  for (int i = 0; i < vector_size; ++i) sum += a[i] * b[i];
  return sum;
}

DT_DEVICE bool is_finite(float x) { return (bits_of(x) & 0x7f800000U) != 0x7f800000U; }

DT_DEVICE float sigmoid(float x) { return fast_reciprocal(1 + fast_exp2(-log2_e * x)); }
DT_DEVICE Vector sigmoid(const Vector& x) {
  return vector_of([&](int i) { return sigmoid(x[i]); });
}
DT_DEVICE Float2 silu(Float2 x) { return {silu(x.x), silu(x.y)}; }
DT_DEVICE Vector silu(const Vector& x) {
  return vector_of([&](int i) { return silu(x[i]); });
}

DT_DEVICE float widen(float value) { return value; }
DT_DEVICE Vector widen(const Vector& x) { return x; }
DT_DEVICE float widen(Half value) { return unpack(value.bits).x; }
DT_DEVICE Vector widen(const Packed& packed) {
  return vector_of(
      [&](int i) { return i % 2 == 0 ? unpack(packed.pairs[i / 2]).x : unpack(packed.pairs[i / 2]).y; });
}

DT_DEVICE Packed narrow(const Vector& x) {
  return {{pack(x[0], x[1]), pack(x[2], x[3]), pack(x[4], x[5]), pack(x[6], x[7])}};
}

DT_DEVICE Float2 load_two(const float* from) { return *reinterpret_cast<const Float2*>(from); }
DT_DEVICE Float2 load_two(const Half* from) { return unpack(*reinterpret_cast<const u32*>(from)); }

DT_DEVICE Vector load(const Half* from) { return widen(load_packed(from)); }
DT_DEVICE Vector load(const float* from) {
  const Float4 halves[2] = {load_four(from), load_four(from + 4)};
  return vector_of([&](int i) { return halves[i / 4].values[i % 4]; });
}

DT_DEVICE void store(Half* to, const Vector& x) { store(to, narrow(x)); }
DT_DEVICE void store(Half* to, Float2 x) { *reinterpret_cast<u32*>(to) = pack(x.x, x.y); }
DT_DEVICE void store(Half* to, float x) { to->bits = static_cast<u16>(pack(x, 0)); }
DT_DEVICE void store(float* to, float x) { *to = x; }
DT_DEVICE void store(float* to, const Vector& x) {
  store(to, Float4{{x[0], x[1], x[2], x[3]}});
  store(to + 4, Float4{{x[4], x[5], x[6], x[7]}});
}

/// Divides a `rows` by `columns` matrix among a block's threads: `visit(row, column)` for each vector.
template <int rows, int columns, int threads, class Visit>
DT_DEVICE void for_each_vector(Visit visit) {
  constexpr int per_row = columns / vector_size;
  DT_UNROLL
  for (int first = 0; first < rows * per_row; first += threads) {
    const u32 index = first + thread_index();
    if (first + threads <= rows * per_row || index < rows * per_row) {
      visit(index / per_row, index % per_row * vector_size);
    }
  }
}

}  // namespace deltatune::kernels
