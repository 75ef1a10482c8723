// What all functions of the C API share: handles, errors, and the checking of pointers.
#pragma once

#include <algorithm>
#include <span>

#include "deltatune/deltatune.h"
#include "deltatune/deltatune.hpp"
#include "runtime/api/running_sequence.hpp"
#include "runtime/support/errors.hpp"

struct deltatune_model {
  deltatune::Model model;
};

struct deltatune_sequence {
  deltatune::Sequence sequence;
};

struct deltatune_scheduler {
  deltatune::Scheduler scheduler;
};

struct deltatune_request {
  deltatune::RequestHandle request;
  std::size_t prompt_tokens = 0;
  std::shared_ptr<const deltatune::ReplyBuilder> builder;  ///< Null unless it was given messages.
};

namespace deltatune::c {

/// For a catch block to call.
deltatune_error* current_error() noexcept;

/// What deltatune_constraint_create made. Each can be taken once.
std::shared_ptr<Constraint> take_constraint(int number);

template <class Work>
deltatune_error* guarded(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

template <class Pointer>
Pointer required(Pointer pointer, const char* name) {
  if (pointer == nullptr) throw bad_input("the argument `{}` is null", name);
  return pointer;
}

inline const Model& model_in(const deltatune_model* handle) { return required(handle, "model")->model; }

inline const OwningProcess& process_of(const deltatune_sequence& handle) {
  return RunningSequence::of(handle.sequence).model->process;
}

/// The sequence is const if the handle is.
template <class Handle>
auto& sequence_in(Handle* handle) {
  process_of(*required(handle, "sequence")).refuse_if_inherited();
  return handle->sequence;
}

/// Sets `*out` to a new handle, or to null if there is an error.
template <class Handle, class Make>
deltatune_error* create(Handle** out, const char* name, const Make& make) noexcept {
  return guarded([&] {
    *required(out, name) = nullptr;
    *out = new Handle{make()};  // NOLINT(bugprone-unhandled-exception-at-new): `guarded` handles it.
  });
}

template <class Element>
std::span<const Element> array_in(const Element* first, std::size_t count, const char* name) {
  return {count == 0 ? first : required(first, name), count};
}

inline std::vector<Token> tokens_in(const Token* first, std::size_t count, const char* name = "tokens") {
  const std::span tokens = array_in(first, count, name);
  return {tokens.begin(), tokens.end()};
}

inline std::vector<std::vector<Token>> lists_in(const deltatune_tokens* first, std::size_t count,
                                                const char* name) {
  std::vector<std::vector<Token>> lists;
  for (const deltatune_tokens& list : array_in(first, count, name))
    lists.push_back(tokens_in(list.tokens, list.count));
  return lists;
}

/// The list ends with a null pointer, or is one.
inline std::vector<std::string> strings_in(const char* const* list) {
  std::vector<std::string> strings;
  for (; list != nullptr && *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

inline void check_room(const void* out, const char* name, std::size_t room, std::size_t needed) {
  if (needed > room) throw bad_input("`{}` has room for {}, but needs {}", name, room, needed);
  if (needed > 0) required(out, name);
}

template <class Values, class Element>
void copy_out(const Values& values, Element* out, const char* name, std::size_t room) {
  check_room(out, name, room, values.size());
  std::copy(values.begin(), values.end(), out);
}

/// For a result whose size the caller cannot know, and may first ask for with null.
template <class Values, class Element>
void offer(const Values& values, Element* out, const char* name, std::size_t room, std::size_t* needed) {
  *required(needed, "needed") = values.size();
  if (out != nullptr) copy_out(values, out, name, room);
}

/// One after another. The caller has checked the room before the work.
inline void copy_rows_out(const std::vector<std::vector<float>>& rows, float* out) {
  for (const std::vector<float>& row : rows) out = std::copy(row.begin(), row.end(), out);
}

inline Sampling from_c(const deltatune_sampling* given) {
  if (given == nullptr) return {};
  return {given->temperature, given->top_k, given->top_p == 0 ? 1 : given->top_p, given->seed};
}

inline Decoding from_c(const deltatune_decoding& given) {
  Decoding decoding{
      .sampling = from_c(&given.sampling),
      .min_p = given.min_p,
      .repetition_penalty = given.repetition_penalty == 0 ? 1 : given.repetition_penalty,
      .presence_penalty = given.presence_penalty,
      .frequency_penalty = given.frequency_penalty,
      .allowed_tokens = tokens_in(given.allowed_tokens.tokens, given.allowed_tokens.count, "allowed_tokens"),
      .top_log_probabilities = given.top_log_probabilities};
  for (const auto& [token, bias] : array_in(given.logit_bias, given.logit_bias_count, "logit_bias")) {
    if (!decoding.logit_bias.emplace(token, bias).second)
      throw bad_input("token {} has two biases; give it one", token);
  }
  return decoding;
}

}  // namespace deltatune::c
