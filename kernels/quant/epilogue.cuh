// The epilogues of the quantised GEMMs and GEMV. A lane ends with the sums of two neighbouring weight rows.
#pragma once

#include "kernels/gemm/output.cuh"
#include "kernels/quant/launch.hpp"
#include "kernels/quant/slab.cuh"
#include "kernels/tiles/select.cuh"

namespace deltatune::kernels {

struct ResultPlace {
  int split, token;
  int row;  ///< The first of the two weight rows.
};

/// Writes `sums(i)` for token `at.token + later(i)`, for each i below `count`.
template <int epilogue, int count, class Later, class SumsOf>
DT_DEVICE void write_results(const Results& to, ResultPlace at, Later later, SumsOf sums) {
  constexpr bool adds = epilogue == Epilogue::add_to_residual;
  using Out = Output<epilogue>;
  Out* const first_out = static_cast<Out*>(to.out) + (i64{at.split} * to.tokens + at.token) * to.out_stride +
                         (epilogue == Epilogue::swiglu ? at.row / 2 : at.row);
  const auto out = [&](int i) { return first_out + i64{later(i)} * to.out_stride; };
  const int tokens = at.row < to.rows ? to.tokens - at.token : 0;

  // The compiler cannot move a load above a store that may alias it, so values are loaded in batches.
  constexpr int batches = count % 16 == 0 ? count / 16 : 1;
  constexpr int batch = count / batches;
  DT_UNROLL
  for (int first = 0; first < count; first += batch) {
    Float2 values[batch];
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      values[i] = sums(first + i);
      if constexpr (adds)
        values[i] =
            values[i] + load_two(later(first + i) < tokens ? out(first + i) : static_cast<Out*>(to.out));
      if constexpr (epilogue == Epilogue::swiglu) values[i].x = silu(values[i].x) * values[i].y;
    }
    DT_UNROLL
    for (int i = 0; i < batch; ++i) {
      if constexpr (epilogue == Epilogue::swiglu) {
        if (later(first + i) < tokens) store(out(first + i), values[i].x);
      } else {
        if (later(first + i) < tokens) store(out(first + i), values[i]);
      }
    }
  }
}

template <int epilogue>
DT_DEVICE void write_result(const Results& to, ResultPlace at, Float2 sums) {
  write_results<epilogue, 1>(
      to, at, [](int) { return 0; }, [&](int) { return sums; });
}

/// For a band's accumulator in the MMA layout: four values per lane for every eight tokens.
template <int epilogue, int tokens>
DT_DEVICE void write_fragments(const Results& to, int split, int band, int first_token, const float* sums) {
  write_results<epilogue, tokens / 4>(
      to, {split, first_token + 2 * member_index(), band * slab_rows + 2 * quad_index()},
      [](int i) { return i / 2 * 8 + i % 2; },
      [&](int i) {
        return Float2{sums[i / 2 * 4 + i % 2], sums[i / 2 * 4 + i % 2 + 2]};
      });
}

/// The slabs of a band that one split-K share takes. None is empty, as there are no more splits than slabs.
struct SlabRange {
  int first, end;

  static DT_DEVICE SlabRange of(int split, int splits, int across) {
    return {split * across / splits, (split + 1) * across / splits};
  }
};

}  // namespace deltatune::kernels
