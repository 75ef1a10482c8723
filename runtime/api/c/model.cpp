#include "runtime/api/c/bridge.hpp"
#include "runtime/chat/request_fields.hpp"

namespace deltatune::c {
namespace {

LoadOptions from_c(const deltatune_load_options* given) {
  if (given == nullptr) return {};
  LoadOptions options{.device = given->device, .arch = given->arch, .graphs = !given->no_graphs};
  if (given->profile != nullptr) options.profile = given->profile;
  if (given->bundle != nullptr) options.bundle = given->bundle;
  options.settings = strings_in(given->settings);
  if (given->on_warning != nullptr) {
    options.on_warning = [warn = given->on_warning, context = given->context](const std::string& message) {
      warn(message.c_str(), context);
    };
  }
  return options;
}

void add_json_options(LoadOptions& options, std::string_view json) {
  const Json document = chat::parse_options(json, {"chat_format", "max_memory_mib", "draft", "draft_model"});
  const chat::Field given{&document};
  if (const chat::Field format = given.at("chat_format")) options.chat_format = format.string();
  options.max_memory_mib = chat::read_count(given.at("max_memory_mib")).value_or(0);
  if (const chat::Field draft = given.at("draft")) options.draft = draft.string();
  if (const chat::Field file = given.at("draft_model")) options.draft_model = file.string();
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
}  // namespace deltatune::c

using namespace deltatune;
using namespace deltatune::c;

deltatune_error* deltatune_load(const char* path, const deltatune_load_options* options,
                                deltatune_model** model) {
  return create(model, "model", [&] { return Model(required(path, "path"), from_c(options)); });
}

deltatune_error* deltatune_load_json(const char* path, const deltatune_load_options* options,
                                     const char* json, size_t size, deltatune_model** model) {
  return create(model, "model", [&] {
    LoadOptions all = from_c(options);
    add_json_options(all, {required(json, "json"), size});
    return Model(required(path, "path"), all);
  });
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
    offer(model_in(model).encode({required(text, "text"), size}), tokens, "tokens", room, needed);
  });
}

deltatune_error* deltatune_encode_literal(const deltatune_model* model, const char* text, size_t size,
                                          int32_t* tokens, size_t room, size_t* needed) {
  return guarded([&] {
    offer(model_in(model).encode_literal({required(text, "text"), size}), tokens, "tokens", room, needed);
  });
}

deltatune_error* deltatune_decode(const deltatune_model* model, const int32_t* tokens, size_t count,
                                  char* text, size_t room, size_t* needed) {
  return guarded(
      [&] { offer(model_in(model).decode(tokens_in(tokens, count)) + '\0', text, "text", room, needed); });
}

deltatune_error* deltatune_token_bytes(const deltatune_model* model, int32_t token, char* bytes, size_t room,
                                       size_t* needed) {
  return guarded([&] { offer(model_in(model).token_bytes(token) + '\0', bytes, "bytes", room, needed); });
}

deltatune_error* deltatune_start(const deltatune_model* model, int capacity, void* stream,
                                 deltatune_sequence** sequence) {
  return create(sequence, "sequence", [&] { return model_in(model).start({capacity, stream}); });
}

deltatune_error* deltatune_append_each(const deltatune_model* model, deltatune_sequence* const* sequences,
                                       const deltatune_tokens* tokens, size_t count) {
  return guarded([&] {
    std::vector<Sequence*> each;
    for (deltatune_sequence* handle : array_in(sequences, count, "sequences")) {
      each.push_back(handle == nullptr ? nullptr : &handle->sequence);
    }
    model_in(model).append_each(each, lists_in(tokens, count, "tokens"));
  });
}

deltatune_error* deltatune_embed(const deltatune_model* model, const deltatune_tokens* texts, size_t count,
                                 int pooling, float* embeddings, size_t room) {
  return guarded([&] {
    check_room(embeddings, "embeddings", room, count * model_in(model).info().hidden_size);
    copy_rows_out(model_in(model).embed(lists_in(texts, count, "texts"), static_cast<Pooling>(pooling)),
                  embeddings);
  });
}
