#include "runtime/model/chat_sampling.hpp"

#include <fmt/format.h>

#include <limits>

#include "runtime/model/config_fields.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr double tiny = std::numeric_limits<float>::min(), huge = std::numeric_limits<float>::max();

/// Reads what can be applied, and notes all else.
struct SamplingReader {
  template <class Number>
  void read(const char* key, double low, double high, std::optional<Number>& number) {
    const Json* value = fields.find(key);
    if (value == nullptr) return;
    if (!value->is_number() || value->get<double>() < low || value->get<double>() > high) return note(key);
    number = static_cast<Number>(value->get<double>());
  }

  /// vLLM and llama.cpp write -1 for all.
  void read_top_k(const char* key) {
    read(key, -1, max_count, sampling.named.top_k);
    if (sampling.named.top_k == -1) sampling.named.top_k = 0;
  }

  /// Each setting comes with the value at which it does nothing.
  void expect_neutral(std::initializer_list<std::pair<const char*, Json>> settings) {
    for (const auto& [key, neutral] : settings) {
      const Json* value = fields.find(key);
      if (value != nullptr && *value != neutral && !value->empty()) note(key);
    }
  }

  void note(const char* key) {
    const std::string shown = fields.find(key)->dump(-1, ' ', false, Json::error_handler_t::replace);
    sampling.unsupported +=
        fmt::format("{}{}={}", sampling.unsupported.empty() ? "" : ", ", key, excerpt(shown, 40));
  }

  const ConfigFields& fields;
  ChatSampling sampling{.origin = fields.origin()};
};

}  // namespace

Decoding ChatSampling::decoding(bool thinking) const {
  if (named.temperature || named.names_a_cut()) return named.over({});
  // From Qwen's model cards. Greedy decoding makes thinking loop.
  const Sampling recommended = thinking ? Sampling{1.0F, 20, 0.95F} : Sampling{0.7F, 20, 0.8F};
  return named.over({.sampling = recommended, .presence_penalty = 1.5F});
}

ChatSampling sampling_of_generation_config(const ConfigFields& fields) {
  SamplingReader reader{fields};
  DecodingOptions& named = reader.sampling.named;
  if (const Json* samples = fields.find("do_sample"); samples != nullptr && *samples == false) {
    named.temperature = 0;
  } else {
    reader.read("temperature", 0, huge, named.temperature);
    reader.read_top_k("top_k");
    reader.read("top_p", tiny, 1, named.top_p);
    reader.read("min_p", 0, 1, named.min_p);
    if (!named.top_k && (named.temperature || named.names_a_cut())) named.top_k = 50;  // As in transformers.
    reader.expect_neutral({{"typical_p", 1}, {"epsilon_cutoff", 0}, {"eta_cutoff", 0}});
  }
  reader.read("repetition_penalty", tiny, huge, named.repetition_penalty);
  reader.read("presence_penalty", -huge, huge, named.presence_penalty);
  reader.read("frequency_penalty", -huge, huge, named.frequency_penalty);
  reader.expect_neutral({{"encoder_repetition_penalty", 1},
                         {"no_repeat_ngram_size", 0},
                         {"encoder_no_repeat_ngram_size", 0},
                         {"num_beams", 1},
                         {"penalty_alpha", 0},
                         {"guidance_scale", 1},
                         {"min_length", 0},
                         {"min_new_tokens", 0},
                         {"token_healing", false}});
  for (const char* key : {"bad_words_ids", "suppress_tokens", "begin_suppress_tokens", "sequence_bias",
                          "stop_strings", "forced_bos_token_id", "forced_eos_token_id",
                          "exponential_decay_length_penalty", "watermarking_config"}) {
    reader.expect_neutral({{key, nullptr}});
  }
  return reader.sampling;
}

ChatSampling sampling_of_gguf(const ConfigFields& fields) {
  SamplingReader reader{fields};
  DecodingOptions& named = reader.sampling.named;
  reader.read("general.sampling.temp", 0, huge, named.temperature);
  reader.read_top_k("general.sampling.top_k");
  reader.read("general.sampling.top_p", tiny, 1, named.top_p);
  reader.read("general.sampling.min_p", 0, 1, named.min_p);
  reader.read("general.sampling.penalty_repeat", tiny, huge, named.repetition_penalty);
  reader.expect_neutral({{"general.sampling.mirostat", 0}, {"general.sampling.xtc_probability", 0}});
  return reader.sampling;
}

}  // namespace deltatune
