// The constants, arguments and shared memory of the kernels that route tokens and multiply their experts.
#pragma once

#include "kernels/quant/launch.hpp"

namespace deltatune::kernels {

struct Routing {
  int experts;
  int top_k;
  int with_shared;  ///< The shared expert runs with the others, as number `experts`, and every token picks
                    ///< it.

  [[nodiscard]] constexpr int picks() const { return top_k + with_shared; }  ///< Per token.
  [[nodiscard]] constexpr int groups() const { return experts + with_shared; }

  /// A token has a logit for each expert, then one for the shared expert's gate, then padding.
  [[nodiscard]] constexpr int logits() const { return round_up(experts + 1, vector_size); }
};

/// One of a token's experts.
struct Pick {
  int expert;
  float weight;
  int rank;  ///< Among the picks of this expert, once they are sorted.
};

/// Where a layer's experts lie: in slots of one size, each with all of an expert's matrices.
struct ExpertSlots {
  const int* slot_of;  ///< By expert. Null: each is in the slot of its own number.
  i64 stride;          ///< In the unit of Tile::weights.

  [[nodiscard]] constexpr i64 offset_of(int expert) const {
    return (slot_of == nullptr ? expert : slot_of[expert]) * stride;
  }
};

struct RouterGemv {
  static constexpr const char* source = "kernels/moe/router_gemv.cuh";
  static constexpr const char* name = "RouterGemv";

  struct Params {
    const void* residual;
    const float* weight;
    float* logits;
    int tokens, outputs;
  };

  int hidden;
  int outputs_per_warp;
  int tile_tokens;
  int warps;

  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

struct SplitRouter {
  static constexpr const char* source = "kernels/moe/split_router.cuh";
  static constexpr const char* name = "SplitRouter";

  struct Params {
    const float* weight;
    Half* terms;  ///< [term][weight]
    int count;
  };

  int terms;

  static constexpr int threads() { return 256; }
  static constexpr int shared_bytes() { return 0; }
};

struct Route {
  static constexpr const char* source = "kernels/moe/route.cuh";
  static constexpr const char* name = "Route";

  struct Params {
    const void* residual;
    Norm norm;
    const float* logits;  ///< Before the norm's 1 / rms.
    Pick* picks;
    Half* normed;
    Half* shared_activated;  ///< Of a shared expert that runs apart. Its rows are scaled by its gate.
    int shared_width;
  };

  int hidden;
  Routing routing;

  static constexpr int threads() { return 2 * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return routing.top_k * static_cast<int>(sizeof(Pick)); }
};

struct ExpertGemv {
  static constexpr const char* source = "kernels/moe/expert_gemv.cuh";
  static constexpr const char* name = "ExpertGemv";

  struct Params {
    const Half* in;
    const u8* weight;
    ExpertSlots slots;
    const Pick* picks;
    Results results;
  };

  Storage storage;
  int epilogue;
  int inputs;
  int picks;  ///< Per token.
  int warps;
  int tensor_cores;

  /// The down projection has a row of inputs for each pick and a result for each token, and the others the
  /// reverse.
  [[nodiscard]] constexpr bool sums_picks() const { return epilogue == Epilogue::add_to_residual; }
  [[nodiscard]] constexpr int across() const { return ceil_div(inputs, slab_columns); }
  [[nodiscard]] constexpr int slabs_per_block() const { return (sums_picks() ? picks : 1) * across(); }

  [[nodiscard]] constexpr int sums_offset() const { return tensor_cores != 0 ? storage.codebook_bytes() : 0; }
  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return sums_offset() + warps * slab_rows * 4; }
};

/// The grouped GEMMs have a row for each pick, sorted by expert. A group starts on a multiple of this, so
/// that no TMA store spans two.
constexpr int group_alignment = 16;

/// Some of one expert's rows.
struct RowTile {
  int row, end_row, expert;
};

struct SortedPicks {
  Pick* picks;
  int* first_rows;  ///< By expert.

  [[nodiscard]] constexpr int row_of(const Pick& pick) const { return first_rows[pick.expert] + pick.rank; }
};

struct SortPicks {
  static constexpr const char* source = "kernels/moe/sort_picks.cuh";
  static constexpr const char* name = "SortPicks";

  struct Params {
    SortedPicks sorted;
    int count;
    int tile_rows;
    RowTile* tiles;
    int* first_tiles;  ///< By expert, followed by the number of tiles.
  };

  int groups;

  static constexpr int threads() { return 512; }
  [[nodiscard]] constexpr int shared_bytes() const { return groups * 4; }
};

struct GatherRows {
  static constexpr const char* source = "kernels/moe/gather_rows.cuh";
  static constexpr const char* name = "GatherRows";

  struct Params {
    SortedPicks sorted;
    const Half* normed;
    Half* rows;
  };

  int hidden;
  int picks;

  static constexpr int threads() { return 128; }
  static constexpr int shared_bytes() { return 0; }
};

struct CombineRows {
  static constexpr const char* source = "kernels/moe/combine_rows.cuh";
  static constexpr const char* name = "CombineRows";

  struct Params {
    SortedPicks sorted;
    const void* rows;  ///< Of the residual's type.
    void* residual;
  };

  int hidden;
  int picks;

  static constexpr int threads() { return 128; }
  static constexpr int shared_bytes() { return 0; }
};

/// The tiles that one launch of a grouped GEMM takes: those of a range of experts.
struct Groups {
  const RowTile* tiles;
  const int* first_tile;
  const int* end_tile;
  ExpertSlots slots;
};

/// A dense GEMM's constants and arguments, for all groups at once.
template <class Dense>
struct Grouped {
  struct Params {
    typename Dense::Params dense;
    Groups groups;
  };

  Dense dense;

  [[nodiscard]] constexpr int threads() const { return dense.threads(); }
  [[nodiscard]] constexpr int shared_bytes() const { return dense.shared_bytes(); }
};

struct GroupedMma : Grouped<GemmMma> {
  static constexpr const char* source = "kernels/moe/grouped_mma.cuh";
  static constexpr const char* name = "GroupedMma";
};

struct GroupedWgmma : Grouped<GemmWgmma> {
  static constexpr const char* source = "kernels/moe/grouped_wgmma.cuh";
  static constexpr const char* name = "GroupedWgmma";
};

struct GroupedQuant : Grouped<QuantGemm> {
  static constexpr const char* source = "kernels/moe/grouped_quant.cuh";
  static constexpr const char* name = "GroupedQuant";
};

struct GroupedQuantWgmma : Grouped<QuantGemmWgmma> {
  static constexpr const char* source = "kernels/moe/grouped_quant_wgmma.cuh";
  static constexpr const char* name = "GroupedQuantWgmma";
};

struct GroupedScalar {
  static constexpr const char* source = "kernels/moe/grouped_scalar.cuh";
  static constexpr const char* name = "GroupedScalar";
  static constexpr int warps = 4;
  static constexpr int rows_per_warp = 4;  ///< Of the weight.
  static constexpr int tile_tokens = warp_size / rows_per_warp;

  struct Params {
    const Half* in;
    const u8* weight;
    Results results;
    Groups groups;
  };

  Storage storage;  ///< Halves or blocks.
  int epilogue;
  int inputs;

  static constexpr int threads() { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

/// The bookkeeping of the card's cache of experts. An entry is a layer's first entry plus an expert's number.
struct ExpertDirectory {
  static constexpr int most_slots = 1 << 20;

  struct Counters {
    u64 clock;  ///< The admissions so far.
    u64 hits, misses;
  };

  int slots;
  int* slot_of;    ///< By entry, or -1.
  int* entry_in;   ///< By slot, or -1.
  u64* last_used;  ///< By slot, or 0.
  Counters* counters;
};

/// The experts to copy to the card.
struct Misses {
  int* count;
  int* experts;
};

struct AdmitExperts {
  static constexpr const char* source = "kernels/moe/admit_experts.cuh";
  static constexpr const char* name = "AdmitExperts";
  static constexpr int warps = 8;

  struct Params {
    ExpertDirectory directory;
    int first_entry;
    const Pick* picks;  ///< Null stands for a pick of every expert.
    int count;
    int first_expert, end_expert;  ///< Picks of other experts are ignored. The rest must all fit the cache.
    bool streams;                  ///< The experts are the first to be evicted, and hits are not refreshed.
    Misses misses;
    int kept_experts = 0;  ///< So many of a streamed layer's outlast the rest.
    int busy_entry = -1;   ///< The first of a layer that is still to run, and so keeps its slots.
  };

  int experts;

  /// The routed experts and the shared one, in whole warps.
  [[nodiscard]] constexpr int padded_groups() const { return round_up(experts + 1, warp_size); }

  struct Shared {
    int oldest, hits, wanted, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.oldest = layout.take(warps * 8, 8),
            .hits = layout.take(4, 4),
            .wanted = layout.take(padded_groups() * 4, 4),
            .bytes = layout.bytes};
  }

  static constexpr int threads() { return warps * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

struct FetchExperts {
  static constexpr const char* source = "kernels/moe/fetch_experts.cuh";
  static constexpr const char* name = "FetchExperts";

  struct Params {
    Misses misses;
    const u8* on_host;
    i64 expert_bytes;
    u8* cache;
    ExpertSlots slots;
  };

  int loads_in_flight;  ///< Per thread.
  int warps;

  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

}  // namespace deltatune::kernels
