#include <algorithm>
#include <new>

#include "deltatune/deltatune.h"
#include "deltatune/deltatune.hpp"
#include "runtime/support/errors.hpp"

struct deltatune_error {
  int kind;
  const char* message;
  std::string storage;
};

struct deltatune_model {
  deltatune::Model model;
};

struct deltatune_sequence {
  deltatune::Sequence sequence;
};

namespace deltatune {
namespace {

/// The one error that takes no memory to report. It is never changed or freed.
const deltatune_error out_of_memory{DELTATUNE_UNAVAILABLE, "out of host memory", {}};

deltatune_error* make_error(ErrorKind kind, const char* message) noexcept {
  try {
    auto* error = new deltatune_error{static_cast<int>(kind), nullptr, message};
    error->message = error->storage.c_str();
    return error;
  } catch (const std::bad_alloc&) {
    return const_cast<deltatune_error*>(&out_of_memory);
  }
}

template <class Work>
deltatune_error* guarded(const Work& work) noexcept {
  try {
    work();
    return nullptr;
  } catch (const Error& error) {
    return make_error(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return const_cast<deltatune_error*>(&out_of_memory);
  } catch (const std::exception& error) {
    return make_error(ErrorKind::unavailable, error.what());
  } catch (...) {
    return make_error(ErrorKind::unavailable, "a callback threw an exception");
  }
}

template <class Pointer>
Pointer required(Pointer pointer, const char* name) {
  if (pointer == nullptr) throw bad_input("the argument `{}` is null", name);
  return pointer;
}

const Model& model_in(const deltatune_model* handle) { return required(handle, "model")->model; }
Sequence& sequence_in(deltatune_sequence* handle) { return required(handle, "sequence")->sequence; }
const Sequence& sequence_in(const deltatune_sequence* handle) {
  return required(handle, "sequence")->sequence;
}

/// Sets `*out` to a new handle, or to null if there is an error.
template <class Handle, class Make>
deltatune_error* create(Handle** out, const char* name, const Make& make) noexcept {
  return guarded([&] {
    *required(out, name) = nullptr;
    *out = new Handle{make()};  // NOLINT(bugprone-unhandled-exception-at-new): `guarded` handles it.
  });
}

std::vector<Token> tokens_in(const Token* tokens, std::size_t count) {
  if (count == 0) return {};
  return {required(tokens, "tokens"), tokens + count};
}

template <class Values, class Element>
void copy_out(const Values& values, Element* out, const char* name, std::size_t room) {
  if (values.size() > room) throw bad_input("`{}` has room for {}, but needs {}", name, room, values.size());
  std::copy(values.begin(), values.end(), required(out, name));
}

LoadOptions from_c(const deltatune_load_options* given) {
  if (given == nullptr) return {};
  LoadOptions options{.device = given->device, .arch = given->arch, .graphs = !given->no_graphs};
  if (given->profile != nullptr) options.profile = given->profile;
  if (given->bundle != nullptr) options.bundle = given->bundle;
  for (const char* const* setting = given->settings; setting != nullptr && *setting != nullptr; ++setting) {
    options.settings.emplace_back(*setting);
  }
  if (given->on_warning != nullptr) {
    options.on_warning = [warn = given->on_warning, context = given->context](const std::string& message) {
      warn(message.c_str(), context);
    };
  }
  return options;
}

Sampling from_c(const deltatune_sampling* given) {
  if (given == nullptr) return {};
  return {given->temperature, given->top_k, given->top_p == 0 ? 1 : given->top_p, given->seed};
}

deltatune_array to_c(const ArrayView& view) {
  deltatune_array array{view.data, static_cast<int>(view.type), static_cast<int>(view.extents.size()), {}};
  copy_out(view.extents, array.extents, "extents", std::size(array.extents));
  return array;
}

deltatune_info to_c(const Model& model) {
  const ModelInfo& info = model.info();
  return {.vocabulary = info.vocabulary,
          .hidden_size = info.hidden_size,
          .max_positions = info.max_positions,
          .has_tokenizer = info.has_tokenizer,
          .emulated = info.emulated,
          .device = info.device.c_str(),
          .profile_source = info.profile.source.c_str(),
          .profile_match = info.profile.match.c_str(),
          .entries_used = info.profile.entries_used,
          .entries_needed = info.profile.entries_needed,
          .kernels_compiled = model.kernels_compiled(),
          .weights_bytes = info.memory.weights,
          .scratch_bytes = info.memory.scratch,
          .bytes_per_sequence = info.memory.per_sequence,
          .bytes_per_token = info.memory.per_token};
}

}  // namespace
}  // namespace deltatune

using namespace deltatune;

int deltatune_error_kind(const deltatune_error* error) { return error == nullptr ? 0 : error->kind; }
const char* deltatune_error_message(const deltatune_error* error) {
  return error == nullptr ? "" : error->message;
}

void deltatune_error_free(deltatune_error* error) {
  if (error != &out_of_memory) delete error;
}

deltatune_error* deltatune_load(const char* path, const deltatune_load_options* options,
                                deltatune_model** model) {
  return create(model, "model", [&] { return Model(required(path, "path"), from_c(options)); });
}

void deltatune_model_free(deltatune_model* model) { delete model; }

deltatune_error* deltatune_model_info(const deltatune_model* model, deltatune_info* info) {
  return guarded([&] { *required(info, "info") = to_c(model_in(model)); });
}

deltatune_error* deltatune_is_end_token(const deltatune_model* model, int32_t token, bool* is_end) {
  return guarded([&] { *required(is_end, "is_end") = model_in(model).is_end_token(token); });
}

deltatune_error* deltatune_encode(const deltatune_model* model, const char* text, size_t size,
                                  int32_t* tokens, size_t room, size_t* needed) {
  return guarded([&] {
    const std::vector<Token> result = model_in(model).encode({required(text, "text"), size});
    *required(needed, "needed") = result.size();
    if (tokens != nullptr) copy_out(result, tokens, "tokens", room);
  });
}

deltatune_error* deltatune_decode(const deltatune_model* model, const int32_t* tokens, size_t count,
                                  char* text, size_t room, size_t* needed) {
  return guarded([&] {
    const std::string result = model_in(model).decode(tokens_in(tokens, count)) + '\0';
    *required(needed, "needed") = result.size();
    if (text != nullptr) copy_out(result, text, "text", room);
  });
}

deltatune_error* deltatune_start(const deltatune_model* model, int capacity, void* stream,
                                 deltatune_sequence** sequence) {
  return create(sequence, "sequence", [&] { return model_in(model).start({capacity, stream}); });
}

void deltatune_sequence_free(deltatune_sequence* sequence) { delete sequence; }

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
