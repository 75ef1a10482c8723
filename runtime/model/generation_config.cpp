#include "runtime/model/generation_config.hpp"

#include <fmt/core.h>

#include "runtime/model/chat_decoding.hpp"
#include "runtime/model/config_fields.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

/// A setting, and the value at which it does nothing.
struct Neutral {
  const char* key;
  Json value;
};

/// Those that chat does not apply, each as KEY=VALUE.
std::vector<std::string> settings_that_steer(const ConfigFields& fields) {
  std::vector<std::string> found;
  const auto look_for = [&](std::initializer_list<Neutral> settings) {
    for (const auto& [key, neutral] : settings) {
      const Json* value = fields.find(key);
      if (value != nullptr && *value != neutral && !value->empty())
        found.push_back(fmt::format("{}={}", key, excerpt(value->dump(), 40)));
    }
  };
  if (const Json* samples = fields.find("do_sample"); samples != nullptr && *samples != false)
    look_for({{"typical_p", 1}});
  look_for({{"encoder_repetition_penalty", 1},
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
    look_for({{key, nullptr}});
  }
  return found;
}

}  // namespace

void read_generation_config(const Folder& folder, const std::filesystem::path& config,
                            Checkpoint& checkpoint) {
  const std::filesystem::path file = folder.find("generation_config.json").value_or(config);
  const Json settings = read_settings(file);
  const ConfigFields fields({&settings}, file.string());
  if (file != config) fields.collect_ids("eos_token_id", checkpoint.end_tokens);
  std::vector<std::string> unused = settings_that_steer(fields);
  checkpoint.chat_decoding = decoding_of_generation_config(fields, unused);
  warn_of_unused(file.string(), unused, checkpoint.warnings);
}

}  // namespace deltatune
