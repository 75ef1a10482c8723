#include "cli/run/report.hpp"

#include <fmt/format.h>

#include "runtime/chat/json_text.hpp"

namespace deltatune {

std::string describe(const ModelInfo& info) {
  if (info.device == "cpu") return "Running on the CPU reference.";
  const std::string drafters =
      info.drafters.empty() ? "none" : fmt::format("{}", fmt::join(info.drafters, " and "));
  return fmt::format("Running on {}{}; profile: {} ({}), {} of {} entries; drafts: {}.", info.device,
                     info.emulated ? " with emulated kernels of an older generation" : "",
                     info.profile.source, info.profile.match, info.profile.entries_used,
                     info.profile.entries_needed, drafters);
}

void add_provenance(Json& json, const Model& model) {
  const ModelInfo& info = model.info();
  json["kernels_compiled"] = model.kernels_compiled();
  json["emulated"] = info.emulated;
  json["profile"] = {{"source", info.profile.source},
                     {"match", info.profile.match},
                     {"entries_used", info.profile.entries_used},
                     {"entries_needed", info.profile.entries_needed}};
}

std::string to_json(const Model& model, const Prompt& prompt, const Completion& completion) {
  Json json;
  if (prompt.id) json["id"] = *prompt.id;
  json["prompt_ids"] = prompt.ids;
  json["generated_ids"] = completion.tokens;
  if (model.info().has_tokenizer) json["text"] = completion.text;
  json["passes"] = completion.passes;
  json["drafts_proposed"] = completion.drafts_proposed;
  json["drafts_accepted"] = completion.drafts_accepted;
  if (!completion.prompt_logits.empty()) json["logits"] = completion.prompt_logits;
  add_provenance(json, model);
  return chat::exact_json(json);
}

}  // namespace deltatune
