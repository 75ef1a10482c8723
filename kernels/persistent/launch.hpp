// The constants, arguments and shared memory of the persistent step.
#pragma once

#include "kernels/attention/mixer.hpp"
#include "kernels/deltanet/mixer.hpp"
#include "kernels/gemm/launch.hpp"

namespace deltatune::kernels {

/// A NaN that no conversion gives. A mailbox holds it until its value is posted.
constexpr u16 no_mail = 0xffff;

struct EmptyMailboxes {
  static constexpr const char* source = "kernels/persistent/empty_mailboxes.cuh";
  static constexpr const char* name = "EmptyMailboxes";

  struct Params {
    Half* mailboxes;
    int vectors;
  };

  int warps = 8;

  [[nodiscard]] constexpr int threads() const { return warps * warp_size; }
  static constexpr int shared_bytes() { return 0; }
};

/// The offsets of a layer's intermediate results among its mailboxes.
struct LayerMail {
  int projected;
  int mixed;   ///< With attention fused: [head][key split], each divided by its own softmax sum.
  int totals;  ///< The softmax maximum and sum of each of those, in one vector.
  int after_mixer, activated, after_mlp;
  int count;
};

struct StepShape {
  int hidden, mlp;
  DeltaHeads deltanet;
  AttentionHeads attention;
  int rotary_dim;
  int key_splits;  ///< 0: attention is left to kernels of its own.

  [[nodiscard]] constexpr int widest_mixer() const {
    return larger(deltanet.out_width(), attention.out_width());
  }
  [[nodiscard]] constexpr int widest_projected() const {
    return larger(deltanet.projected_width(), attention.projected_width());
  }

  [[nodiscard]] constexpr LayerMail mail() const {
    SharedLayout row;
    const auto take = [&](int count) { return row.take(count, 64); };
    return {take(widest_projected()),
            take(larger(widest_mixer(), key_splits * attention.out_width())),
            take(key_splits * attention.queries * vector_size),
            take(hidden),
            take(mlp),
            take(hidden),
            take(0)};
  }
};

struct StepLayer {
  Norm mixer_norm, mlp_norm;
  const Half *in, *out, *gate_and_up, *down;
  DeltaWeights deltanet;
  AttentionWeights attention;
  int index;  ///< Index among the layers of its kind.
  bool attends;
};

struct PersistentStep {
  static constexpr const char* source = "kernels/persistent/step.cuh";
  static constexpr const char* name = "PersistentStep";
  static constexpr bool cooperative = true;

  static constexpr int warps = 8;    ///< Consumer warps.
  static constexpr int feeders = 4;  ///< Producer warps. Issuing TMA loads is slow enough to need several.
  static constexpr int workers = warps * warp_size;
  static constexpr int depth = 32;  ///< Inputs that a warp multiplies at a time.

  /// A weight tile. The padding puts neighbouring rows in different banks.
  static constexpr int tile_rows = 8, tile_columns = 1024, tile_stride = tile_columns + depth;

  /// As many as a kernel's arguments have room for.
  static constexpr int most_layers = 24;

  /// A layer is two halves: up to its mixer's output, and from there on.
  struct Params {
    StepLayer layers[most_layers];
    int first_half, end_half;
    const SequenceInfo* info;
    const Half* residual;  ///< Before the first layer.
    Half* mailboxes;       ///< Starting with the first layer's.
  };

  StepShape shape;
  int most_rows;       ///< The most rows of one weight matrix that a block takes.
  int slots;           ///< Pipeline stages, one tile each.
  int rows_in_flight;  ///< Weight rows requested at a time. More would only delay the mailbox traffic.

  struct Shared {
    int tiles, input, sums, totals, squares, q_and_k, info, pipeline, bytes;
  };

  [[nodiscard]] constexpr Shared shared() const {
    SharedLayout layout;
    return {.tiles = layout.take(slots * tile_rows * tile_stride * 2, 128),
            .input = layout.take(2 * larger(larger(shape.hidden, shape.mlp), shape.widest_mixer()), 128),
            .sums = layout.floats(warps * larger(most_rows, attention_dim)),
            .totals = layout.floats(warps * 2),
            .squares = layout.floats(warps),
            .q_and_k = layout.floats(2 * delta_dim),
            .info = layout.take(sizeof(SequenceInfo), alignof(SequenceInfo)),
            .pipeline = layout.barriers(2 * slots),
            .bytes = layout.bytes};
  }

  static constexpr int threads() { return workers + feeders * warp_size; }
  [[nodiscard]] constexpr int shared_bytes() const { return shared().bytes; }
};

}  // namespace deltatune::kernels
