/* The C API. Each function does what its namesake in the C++ headers does. */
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

/* The same with the options that the struct has no room for, as a JSON object of `size` bytes. Its keys are
 * `chat_format`, `max_memory_mib`, `draft` and `draft_model`. An unknown key is refused, and null means the
 * default. */
deltatune_error* deltatune_load_json(const char* path, const deltatune_load_options* options,
                                     const char* json, size_t size, deltatune_model** model);

/* Its sequences stay usable. Like all that free, it takes null. */
void deltatune_model_free(deltatune_model* model);

deltatune_error* deltatune_model_info(const deltatune_model* model, deltatune_info* info);
deltatune_error* deltatune_is_end_token(const deltatune_model* model, int32_t token, bool* is_end);

/* Both set `*needed` to the room that the result takes, which for text includes a final zero. With null
 * for the result they do no more; with too little `room` they fail. */
deltatune_error* deltatune_encode(const deltatune_model* model, const char* text, size_t size,
                                  int32_t* tokens, size_t room, size_t* needed);
deltatune_error* deltatune_decode(const deltatune_model* model, const int32_t* tokens, size_t count,
                                  char* text, size_t room, size_t* needed);

/* Gives its result as deltatune_decode does. The bytes may hold a zero of their own. */
deltatune_error* deltatune_token_bytes(const deltatune_model* model, int32_t token, char* bytes, size_t room,
                                       size_t* needed);

typedef struct deltatune_sequence deltatune_sequence;

/* All zeros, like a null pointer in its place, means greedy. A top_p of 0 stands for 1. A temperature of 0
 * is greedy whatever the cuts. */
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

deltatune_error* deltatune_intact(const deltatune_sequence* sequence, bool* intact);
deltatune_error* deltatune_set_capacity(deltatune_sequence* sequence, int capacity);
deltatune_error* deltatune_fork_with_capacity(const deltatune_sequence* sequence, int capacity,
                                              deltatune_sequence** copy);

typedef struct deltatune_tokens {
  const int32_t* tokens;
  size_t count;
} deltatune_tokens;

deltatune_error* deltatune_append_each(const deltatune_model* model, deltatune_sequence* const* sequences,
                                       const deltatune_tokens* tokens, size_t count);

/* Writes one candidate's scores after another's. `room` must be at least the number of all their tokens. */
deltatune_error* deltatune_score_candidates(const deltatune_sequence* sequence,
                                            const deltatune_tokens* candidates, size_t count, float* scores,
                                            size_t room);

enum { DELTATUNE_POOL_LAST_TOKEN = 0, DELTATUNE_POOL_MEAN = 1 };

/* `room` must be at least `count` times the model's hidden_size. */
deltatune_error* deltatune_embed(const deltatune_model* model, const deltatune_tokens* texts, size_t count,
                                 int pooling, float* embeddings, size_t room);

typedef struct deltatune_bias {
  int32_t token;
  float bias;
} deltatune_bias;

/* All zeros means greedy. A repetition_penalty of 0 stands for 1. A token may have one bias. */
typedef struct deltatune_decoding {
  deltatune_sampling sampling;
  float min_p, repetition_penalty, presence_penalty, frequency_penalty;
  const deltatune_bias* logit_bias;
  size_t logit_bias_count;
  deltatune_tokens allowed_tokens;
  int top_log_probabilities;
} deltatune_decoding;

typedef struct deltatune_token_probability {
  int32_t token;
  float log_probability;
} deltatune_token_probability;

/* It lasts for one call of the callback. Here and in a completion, a zero follows the text. */
typedef struct deltatune_generated_token {
  int32_t token;
  const char* text;
  size_t text_size;
  float log_probability;
  const deltatune_token_probability* likeliest;
  size_t likeliest_count;
} deltatune_generated_token;

typedef bool (*deltatune_on_generated)(const deltatune_generated_token* generated, void* context);

/* All that it points to is copied, except for `context`. The callback may be null. */
typedef struct deltatune_completion_options {
  int max_tokens;
  deltatune_decoding decoding;
  deltatune_on_generated on_token;
  void* context;
  bool ignore_end_tokens, prompt_logits;
} deltatune_completion_options;

enum {
  DELTATUNE_STOP_END_TOKEN = 0,
  DELTATUNE_STOP_CAPACITY = 1,
  DELTATUNE_STOP_LIMIT = 2,
  DELTATUNE_STOP_CALLBACK = 3,
  DELTATUNE_STOP_CANCELLED = 4,
  DELTATUNE_STOP_STRING = 5
};

/* The library makes these, and the caller frees them. What was not asked for is null. */
typedef struct deltatune_completion {
  int stop_reason;
  const int32_t* tokens;
  size_t count;
  const char* text;
  size_t text_size;
  const float* log_probabilities;               /* [count] */
  const deltatune_token_probability* likeliest; /* [count][likeliest_per_token] */
  size_t likeliest_per_token;
  const float* prompt_logits; /* [vocabulary] */
  int passes, drafts_proposed, drafts_accepted;
} deltatune_completion;

void deltatune_completion_free(deltatune_completion* completion);

deltatune_error* deltatune_complete(deltatune_sequence* sequence, const deltatune_completion_options* options,
                                    deltatune_completion** completion);

/* deltatune_complete for a caller that asks for each token, as an iterator does. `on_token` is not used.
 * `stop_strings` is null, or ends with a null pointer. */
typedef struct deltatune_completer deltatune_completer;

deltatune_error* deltatune_completer_start(const deltatune_sequence* sequence,
                                           const deltatune_completion_options* options,
                                           const char* const* stop_strings, deltatune_completer** completer);
void deltatune_completer_free(deltatune_completer* completer);

/* Chooses a token and appends it. `*next` lasts until the next call, and is null after the last token. */
deltatune_error* deltatune_completer_next(deltatune_completer* completer, deltatune_sequence* sequence,
                                          const deltatune_generated_token** next);

/* Before the last token, its reason is DELTATUNE_STOP_CALLBACK. */
deltatune_error* deltatune_completer_result(const deltatune_completer* completer,
                                            deltatune_completion** completion);

typedef struct deltatune_scheduler deltatune_scheduler;
typedef struct deltatune_request deltatune_request;

/* A zero, like a null pointer in the struct's place, means the default. */
typedef struct deltatune_scheduler_options {
  int max_sequences, prompt_tokens_per_step;
} deltatune_scheduler_options;

deltatune_error* deltatune_scheduler_start(const deltatune_model* model,
                                           const deltatune_scheduler_options* options,
                                           deltatune_scheduler** scheduler);
void deltatune_scheduler_free(deltatune_scheduler* scheduler);

/* The callback may run before this returns. Its context must last until the request has ended. */
deltatune_error* deltatune_submit(deltatune_scheduler* scheduler, const int32_t* prompt, size_t count,
                                  const deltatune_completion_options* options, deltatune_request** request);

/* The same with stop strings, as for a completer. */
deltatune_error* deltatune_submit_until(deltatune_scheduler* scheduler, const int32_t* prompt, size_t count,
                                        const deltatune_completion_options* options,
                                        const char* const* stop_strings, deltatune_request** request);

/* `event` is a JSON object of `size` bytes and then a zero. False stops the request. */
typedef bool (*deltatune_on_event)(const char* event, size_t size, void* context);

/* Starts any kind of request. `options` is a JSON object of `size` bytes; docs/serving.md has its keys, and
 * those of events and results. Give a `prompt`, or null and 0 there and the option `messages`. With both, the
 * prompt is the caller's own rendering of the messages. `on_event` may be null, and is called as `on_token`
 * is. */
deltatune_error* deltatune_submit_json(deltatune_scheduler* scheduler, const int32_t* prompt, size_t count,
                                       const char* options, size_t size, deltatune_on_event on_event,
                                       void* context, deltatune_request** request);

/* A Constraint, known by a number. The first call that is given the number takes the constraint, as
 * deltatune_submit_json does from its option `constraint`. False from a callback fails the request.
 * `release` may be null, and is called once, on any thread, when the others will be called no more. */
typedef bool (*deltatune_fill_mask)(uint32_t* mask, size_t words, void* context);
typedef bool (*deltatune_accept_token)(int32_t token, void* context);

deltatune_error* deltatune_constraint_create(deltatune_fill_mask fill_mask, deltatune_accept_token accept,
                                             void (*release)(void* context), void* context, int* constraint);

/* Does nothing to one that has been taken. */
void deltatune_constraint_free(int constraint);

/* Only before the completer's first token. */
deltatune_error* deltatune_completer_constrain(deltatune_completer* completer, int constraint);

/* Gathers the events of many requests for an event loop. Submit with deltatune_event_queue_push as
 * `on_event`, the queue as `context`, and the option `tag`. The descriptor is readable while there are events
 * to take. */
typedef struct deltatune_event_queue deltatune_event_queue;

deltatune_error* deltatune_event_queue_create(int* descriptor, deltatune_event_queue** queue);
void deltatune_event_queue_free(deltatune_event_queue* queue);
bool deltatune_event_queue_push(const char* event, size_t size, void* queue);

/* Gives a JSON array of the events so far, which lasts until the next call. A zero follows it. */
deltatune_error* deltatune_event_queue_take(deltatune_event_queue* queue, const char** events);

/* Both give a JSON object as deltatune_decode gives text. The first waits as deltatune_wait does. Statistics
 * change between calls, so give them 1024 bytes of room instead of asking first. */
deltatune_error* deltatune_wait_json(const deltatune_request* request, char* text, size_t room,
                                     size_t* needed);
deltatune_error* deltatune_scheduler_statistics(const deltatune_scheduler* scheduler, char* text, size_t room,
                                                size_t* needed);

deltatune_error* deltatune_cancel(const deltatune_request* request);
deltatune_error* deltatune_wait(const deltatune_request* request, deltatune_completion** completion);
deltatune_error* deltatune_wait_for(const deltatune_request* request, int milliseconds, bool* ended);
deltatune_error* deltatune_when_ended(const deltatune_request* request, void (*callback)(void* context),
                                      void* context);

/* Frees the handle. A request that has not ended goes on. */
void deltatune_request_free(deltatune_request* request);

enum { DELTATUNE_THINKING_MODEL_DEFAULT = 0, DELTATUNE_THINKING_ON = 1, DELTATUNE_THINKING_OFF = 2 };

/* Both give their result as deltatune_encode does. */
deltatune_error* deltatune_encode_literal(const deltatune_model* model, const char* text, size_t size,
                                          int32_t* tokens, size_t room, size_t* needed);
deltatune_error* deltatune_encode_chat(const deltatune_model* model, const char* messages, size_t size,
                                       int thinking, int32_t* tokens, size_t room, size_t* needed);

/* The first is for the model's default of thinking. */
deltatune_error* deltatune_chat_decoding(const deltatune_model* model, deltatune_decoding* decoding);
deltatune_error* deltatune_chat_decoding_for(const deltatune_model* model, int thinking,
                                             deltatune_decoding* decoding);

typedef struct deltatune_conversation deltatune_conversation;

enum { DELTATUNE_REASONING = 0, DELTATUNE_CONTENT = 1 };

/* `text` has `size` bytes and then a zero. */
typedef bool (*deltatune_on_reply_text)(int part, const char* text, size_t size, void* context);

/* All zeros, like a null pointer in its place, means the defaults. */
typedef struct deltatune_reply_options {
  int max_tokens;
  int thinking;
  const deltatune_decoding* decoding;
  const char* const* stop_strings; /* Ends with a null pointer. */
  deltatune_on_reply_text on_text;
  void* context;
} deltatune_reply_options;

typedef struct deltatune_tool_call {
  const char *name, *arguments;
} deltatune_tool_call;

/* The library makes these, and the caller frees them. A zero follows each text. */
typedef struct deltatune_reply {
  int stop_reason;
  const char* reasoning;
  size_t reasoning_size;
  const char* content;
  size_t content_size;
  const deltatune_tool_call* tool_calls;
  size_t tool_call_count;
  deltatune_tokens tokens;
  int prompt_tokens, cached_tokens;
  int passes, drafts_proposed, drafts_accepted;
} deltatune_reply;

void deltatune_reply_free(deltatune_reply* reply);

/* With null and 0 for `messages` and `size`, it starts empty. */
deltatune_error* deltatune_conversation_start(const deltatune_model* model, const char* messages, size_t size,
                                              deltatune_conversation** conversation);
deltatune_error* deltatune_conversation_start_on(const deltatune_scheduler* scheduler, const char* messages,
                                                 size_t size, deltatune_conversation** conversation);
deltatune_error* deltatune_conversation_copy(const deltatune_conversation* conversation,
                                             deltatune_conversation** copy);
void deltatune_conversation_free(deltatune_conversation* conversation);

deltatune_error* deltatune_conversation_say(deltatune_conversation* conversation, const char* text,
                                            size_t size, const deltatune_reply_options* options,
                                            deltatune_reply** reply);
deltatune_error* deltatune_conversation_reply_to(deltatune_conversation* conversation, const char* messages,
                                                 size_t size, const deltatune_reply_options* options,
                                                 deltatune_reply** reply);
deltatune_error* deltatune_conversation_read(const deltatune_conversation* conversation,
                                             const int32_t* tokens, size_t count,
                                             const deltatune_reply_options* options, deltatune_reply** reply);

/* Gives its result as deltatune_decode does. */
deltatune_error* deltatune_conversation_messages(const deltatune_conversation* conversation, char* text,
                                                 size_t room, size_t* needed);

/* deltatune_conversation_reply_to for a caller that asks for each token. `on_text` is not used. The messages
 * stay as they were unless the turn is finished, and no other can start until it is finished or freed. */
typedef struct deltatune_turn deltatune_turn;

typedef struct deltatune_new_text {
  const char* reasoning;
  size_t reasoning_size;
  const char* content;
  size_t content_size;
} deltatune_new_text;

deltatune_error* deltatune_turn_start(deltatune_conversation* conversation, const char* messages, size_t size,
                                      const deltatune_reply_options* options, deltatune_turn** turn);
void deltatune_turn_free(deltatune_turn* turn);

/* Generates a token. `*next` lasts until the next call, and is null after the last token. */
deltatune_error* deltatune_turn_next(deltatune_turn* turn, const deltatune_new_text** next);

/* Adds the reply so far to the conversation. */
deltatune_error* deltatune_turn_finish(deltatune_turn* turn, deltatune_reply** reply);

/* For a caller that renders templates which are not built in. The first two give JSON as deltatune_decode
 * gives text: null for a format that is built in, or else the template's `source`, `tool_use_source`,
 * `special_tokens` and `added_tokens`; and the variables that a template takes for these messages. The third
 * starts a turn from the tokens of the whole prompt, and its options must say whether that leaves the
 * reasoning open. */
deltatune_error* deltatune_chat_template(const deltatune_model* model, char* text, size_t room,
                                         size_t* needed);
deltatune_error* deltatune_template_variables(const char* messages, size_t size, char* text, size_t room,
                                              size_t* needed);
deltatune_error* deltatune_turn_start_rendered(deltatune_conversation* conversation, const char* messages,
                                               size_t size, const int32_t* prompt, size_t count,
                                               const deltatune_reply_options* options, deltatune_turn** turn);

/* Either of the two ways to start a turn, with a constraint on the answer. `prompt` may be null. */
deltatune_error* deltatune_turn_start_constrained(deltatune_conversation* conversation, const char* messages,
                                                  size_t size, const int32_t* prompt, size_t count,
                                                  const deltatune_reply_options* options, int constraint,
                                                  deltatune_turn** turn);

/* For a caller that downloads. Both give their text as deltatune_decode does. The first gives OWNER/REPO, or
 * nothing if `model` is no name to fetch from the Hugging Face hub. The second gives a line for each file of
 * `listing`, which ends with a null pointer, that the model is read from, starting with the one to load.
 * Start with "" for the folder `snapshot`, and ask again with those files in it, until no more come. */
deltatune_error* deltatune_hub_repository(const char* model, char* text, size_t room, size_t* needed);
deltatune_error* deltatune_hub_files(const char* model, const char* const* listing, const char* snapshot,
                                     char* text, size_t room, size_t* needed);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
