// The constants, arguments and shared memory of the kernels at the two ends of the model.
#pragma once

#include "kernels/gemm/launch.hpp"

namespace deltatune::kernels {

struct Embed {
  static constexpr const char* source = "kernels/model/embed.cuh";
  static constexpr const char* name = "Embed";

  struct Params {
    const int* ids;
    const void* table;
    void* residual;
  };

  int width;
  Storage storage;

  static constexpr int threads() { return 128; }
  static constexpr int shared_bytes() { return 0; }
};

struct TakeLast {
  static constexpr const char* source = "kernels/model/take_last.cuh";
  static constexpr const char* name = "TakeLast";

  struct Params {
    const SequenceInfo* infos;
    const void* residual;
    void* last_rows;
  };

  int width;

  static constexpr int threads() { return 128; }
  static constexpr int shared_bytes() { return 0; }
};

/// A logit in the high word and the complemented token id in the low, so that the maximum is the argmax and
/// ties go to the lowest id.
struct ArgmaxResult {
  static constexpr u64 not_finite = ~u64{0};

  u64 bits;

  [[nodiscard]] constexpr int token() const { return static_cast<int>(~static_cast<u32>(bits)); }
};

struct Argmax {
  static constexpr const char* source = "kernels/model/argmax.cuh";
  static constexpr const char* name = "Argmax";
  static constexpr int logits_per_thread = 8;

  struct Params {
    const SequenceInfo* infos;
    const void* last_rows;
    Norm norm;
    const float* logits;
    int row_stride;
    int vocabulary;
    int tokens;             ///< Logits from here on are padding.
    ArgmaxResult* results;  ///< Zero at the start.
  };

  int width;

  static constexpr int threads() { return 256; }
  static constexpr int shared_bytes() { return sizeof(ArgmaxResult); }
};

struct MtpInput {
  static constexpr const char* source = "kernels/model/mtp_input.cuh";
  static constexpr const char* name = "MtpInput";

  struct Params {
    const SequenceInfo* infos;
    const SequenceInfo* carried;  ///< Their `hidden` is the state before each sequence's first row.
    const void* model_residual;   ///< Each later row's state comes from the row before it here.
    Norm final_norm, embedding_norm, hidden_norm;
    void* residual;  ///< The tokens' embeddings, which are replaced by zeros.
    Half* out;
  };

  int width;

  static constexpr int threads() { return 256; }
  static constexpr int shared_bytes() { return 0; }
};

struct TakeDraft {
  static constexpr const char* source = "kernels/model/take_draft.cuh";
  static constexpr const char* name = "TakeDraft";

  struct Params {
    const SequenceInfo* infos;  ///< Of the round.
    int sequences;
    const ArgmaxResult* results;
    int depth;      ///< From 1.
    int* ids;       ///< Of the round's rows.
    int* next_ids;  ///< One for each sequence, for the next depth.
  };

  int block_threads = 128;

  [[nodiscard]] constexpr int threads() const { return block_threads; }
  static constexpr int shared_bytes() { return 0; }
};

struct Score {
  static constexpr const char* source = "kernels/model/score.cuh";
  static constexpr const char* name = "Score";

  struct Params {
    const float* logits;
    const int* targets;
    float* log_probabilities;
    int row_stride;
    const SequenceInfo* infos;  ///< If given, each sequence's first id is scored by its stored logits.
  };

  int vocabulary;

  static constexpr int threads() { return 1024; }
  static constexpr int shared_bytes() { return warp_size * sizeof(float); }
};

struct SumHidden {
  static constexpr const char* source = "kernels/model/sum_hidden.cuh";
  static constexpr const char* name = "SumHidden";
  static constexpr int batch = 256;  ///< Tokens.

  struct Params {
    const SequenceInfo* infos;
    const void* residual;
    Norm norm;
    float* sums;
  };

  int width;

  static constexpr int threads() { return 256; }
  static constexpr int shared_bytes() { return batch * sizeof(float); }
};

struct Digest {
  static constexpr const char* source = "kernels/model/digest.cuh";
  static constexpr const char* name = "Digest";

  struct Totals {
    u64 hash;
    u64 not_finite;
  };

  struct Params {
    const u32* words;
    i64 count;
    Totals* totals;  ///< The kernel adds to these.
  };

  int element_bytes;

  static constexpr int threads() { return 256; }
  static constexpr int shared_bytes() { return sizeof(Totals); }
};

}  // namespace deltatune::kernels
