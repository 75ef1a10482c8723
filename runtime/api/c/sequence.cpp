#include "runtime/api/c/bridge.hpp"

namespace deltatune::c {
namespace {

deltatune_array to_c(const ArrayView& view) {
  deltatune_array array{view.data, static_cast<int>(view.type), static_cast<int>(view.extents.size()), {}};
  copy_out(view.extents, array.extents, "extents", std::size(array.extents));
  return array;
}

}  // namespace
}  // namespace deltatune::c

using namespace deltatune;
using namespace deltatune::c;

void deltatune_sequence_free(deltatune_sequence* sequence) {
  if (sequence != nullptr && !process_of(*sequence).is_inherited()) delete sequence;
}

deltatune_error* deltatune_length(const deltatune_sequence* sequence, int* length) {
  return guarded([&] { *required(length, "length") = sequence_in(sequence).length(); });
}

deltatune_error* deltatune_capacity(const deltatune_sequence* sequence, int* capacity) {
  return guarded([&] { *required(capacity, "capacity") = sequence_in(sequence).capacity(); });
}

deltatune_error* deltatune_append(deltatune_sequence* sequence, const int32_t* tokens, size_t count) {
  return guarded([&] { sequence_in(sequence).append(tokens_in(tokens, count)); });
}

deltatune_error* deltatune_score(deltatune_sequence* sequence, const int32_t* tokens, size_t count,
                                 float* scores) {
  return guarded([&] {
    required(scores, "scores");  // Before the sequence changes.
    copy_out(sequence_in(sequence).score(tokens_in(tokens, count)), scores, "scores", count);
  });
}

deltatune_error* deltatune_logits(const deltatune_sequence* sequence, float* logits, size_t room) {
  return guarded([&] { copy_out(sequence_in(sequence).logits(), logits, "logits", room); });
}

deltatune_error* deltatune_hidden(const deltatune_sequence* sequence, float* hidden, size_t room) {
  return guarded([&] { copy_out(sequence_in(sequence).hidden(), hidden, "hidden", room); });
}

deltatune_error* deltatune_next_token(const deltatune_sequence* sequence, const deltatune_sampling* sampling,
                                      int32_t* token) {
  return guarded([&] { *required(token, "token") = sequence_in(sequence).next_token(from_c(sampling)); });
}

deltatune_error* deltatune_generate(deltatune_sequence* sequence, int max_tokens,
                                    const deltatune_sampling* sampling, deltatune_on_token on_token,
                                    void* context) {
  return guarded([&] {
    sequence_in(sequence).generate(max_tokens, from_c(sampling), [&](Token token, std::string_view text) {
      return on_token == nullptr || on_token(token, std::string(text).c_str(), text.size(), context);
    });
  });
}

deltatune_error* deltatune_reset(deltatune_sequence* sequence) {
  return guarded([&] { sequence_in(sequence).reset(); });
}

deltatune_error* deltatune_fork(const deltatune_sequence* sequence, deltatune_sequence** copy) {
  return create(copy, "copy", [&] { return sequence_in(sequence).fork(); });
}

deltatune_error* deltatune_save(const deltatune_sequence* sequence, const char* file) {
  return guarded([&] { sequence_in(sequence).save(required(file, "file")); });
}

deltatune_error* deltatune_restore(deltatune_sequence* sequence, const char* file) {
  return guarded([&] { sequence_in(sequence).restore(required(file, "file")); });
}

deltatune_error* deltatune_saved_length(const char* file, int* length) {
  return guarded([&] { *required(length, "length") = saved_length(required(file, "file")); });
}

deltatune_error* deltatune_view(const deltatune_sequence* sequence, deltatune_state_view* view) {
  return guarded([&] {
    const StateView state = sequence_in(sequence).view();
    *required(view, "view") = {to_c(state.recurrent), to_c(state.history), to_c(state.kv)};
  });
}

deltatune_error* deltatune_intact(const deltatune_sequence* sequence, bool* intact) {
  return guarded([&] { *required(intact, "intact") = sequence_in(sequence).intact(); });
}

deltatune_error* deltatune_set_capacity(deltatune_sequence* sequence, int capacity) {
  return guarded([&] { sequence_in(sequence).set_capacity(capacity); });
}

deltatune_error* deltatune_fork_with_capacity(const deltatune_sequence* sequence, int capacity,
                                              deltatune_sequence** copy) {
  return create(copy, "copy", [&] { return sequence_in(sequence).fork_with_capacity(capacity); });
}

deltatune_error* deltatune_score_candidates(const deltatune_sequence* sequence,
                                            const deltatune_tokens* candidates, size_t count, float* scores,
                                            size_t room) {
  return guarded([&] {
    const std::vector<std::vector<Token>> lists = lists_in(candidates, count, "candidates");
    std::size_t needed = 0;
    for (const std::vector<Token>& list : lists) needed += list.size();
    check_room(scores, "scores", room, needed);
    copy_rows_out(sequence_in(sequence).score_candidates(lists), scores);
  });
}
