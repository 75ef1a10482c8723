/* The C API. Each function does what its namesake in model.hpp or sequence.hpp does. */
#ifndef DELTATUNE_DELTATUNE_H
#define DELTATUNE_DELTATUNE_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A function that can fail returns null for success, or an error that the caller frees. */
typedef struct deltatune_error deltatune_error;

enum { DELTATUNE_BAD_INPUT = 2, DELTATUNE_UNAVAILABLE = 3 };

int deltatune_error_kind(const deltatune_error* error);
const char* deltatune_error_message(const deltatune_error* error);
void deltatune_error_free(deltatune_error* error);

typedef struct deltatune_model deltatune_model;

enum { DELTATUNE_CPU = -1 };

/* All zeros, like a null pointer in its place, means the defaults. */
typedef struct deltatune_load_options {
  int device;
  const char* profile;
  const char* const* settings; /* Ends with a null pointer. */
  int arch;
  const char* bundle;
  bool no_graphs;
  void (*on_warning)(const char* message, void* context);
  void* context;
} deltatune_load_options;

/* The strings live as long as the model's handle. */
typedef struct deltatune_info {
  int vocabulary, hidden_size, max_positions;
  bool has_tokenizer, emulated;
  const char *device, *profile_source, *profile_match;
  int entries_used, entries_needed, kernels_compiled;
  size_t weights_bytes, scratch_bytes, bytes_per_sequence, bytes_per_token;
} deltatune_info;

deltatune_error* deltatune_load(const char* path, const deltatune_load_options* options,
                                deltatune_model** model);

/* Its sequences stay usable. Like the other two, it takes null. */
void deltatune_model_free(deltatune_model* model);

deltatune_error* deltatune_model_info(const deltatune_model* model, deltatune_info* info);
deltatune_error* deltatune_is_end_token(const deltatune_model* model, int32_t token, bool* is_end);

/* Both set `*needed` to the room that the result takes, which for text includes a final zero. With null
 * for the result they do no more; with too little `room` they fail. */
deltatune_error* deltatune_encode(const deltatune_model* model, const char* text, size_t size,
                                  int32_t* tokens, size_t room, size_t* needed);
deltatune_error* deltatune_decode(const deltatune_model* model, const int32_t* tokens, size_t count,
                                  char* text, size_t room, size_t* needed);

typedef struct deltatune_sequence deltatune_sequence;

/* All zeros, like a null pointer in its place, means greedy. A top_p of 0 stands for 1. */
typedef struct deltatune_sampling {
  float temperature;
  int top_k;
  float top_p;
  uint64_t seed;
} deltatune_sampling;

/* `text` has `size` bytes and then a zero. The callback may be null, and may free the sequence. */
typedef bool (*deltatune_on_token)(int32_t token, const char* text, size_t size, void* context);

enum { DELTATUNE_F32 = 0, DELTATUNE_BF16 = 1, DELTATUNE_F16 = 2 };

typedef struct deltatune_array {
  const void* data;
  int type;
  int rank;
  int64_t extents[5];
} deltatune_array;

typedef struct deltatune_state_view {
  deltatune_array recurrent, history, kv;
} deltatune_state_view;

deltatune_error* deltatune_start(const deltatune_model* model, int capacity, void* stream,
                                 deltatune_sequence** sequence);
void deltatune_sequence_free(deltatune_sequence* sequence);

deltatune_error* deltatune_length(const deltatune_sequence* sequence, int* length);
deltatune_error* deltatune_capacity(const deltatune_sequence* sequence, int* capacity);
deltatune_error* deltatune_append(deltatune_sequence* sequence, const int32_t* tokens, size_t count);

/* Writes `count` scores. */
deltatune_error* deltatune_score(deltatune_sequence* sequence, const int32_t* tokens, size_t count,
                                 float* scores);

/* `room` must be at least the model's vocabulary, and its hidden_size. */
deltatune_error* deltatune_logits(const deltatune_sequence* sequence, float* logits, size_t room);
deltatune_error* deltatune_hidden(const deltatune_sequence* sequence, float* hidden, size_t room);

deltatune_error* deltatune_next_token(const deltatune_sequence* sequence, const deltatune_sampling* sampling,
                                      int32_t* token);
deltatune_error* deltatune_generate(deltatune_sequence* sequence, int max_tokens,
                                    const deltatune_sampling* sampling, deltatune_on_token on_token,
                                    void* context);

deltatune_error* deltatune_reset(deltatune_sequence* sequence);
deltatune_error* deltatune_fork(const deltatune_sequence* sequence, deltatune_sequence** copy);
deltatune_error* deltatune_save(const deltatune_sequence* sequence, const char* file);
deltatune_error* deltatune_restore(deltatune_sequence* sequence, const char* file);
deltatune_error* deltatune_saved_length(const char* file, int* length);
deltatune_error* deltatune_view(const deltatune_sequence* sequence, deltatune_state_view* view);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
