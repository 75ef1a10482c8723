#include "cli/run/report.hpp"

#include <fmt/format.h>

#include "runtime/chat/json_text.hpp"

namespace deltatune {

std::string describe(const Model& model) {
  const ModelInfo& info = model.info();
  if (info.device == "cpu") return "Running on the CPU reference.";
  const std::string drafters =
      info.drafters.empty() ? "none" : fmt::format("{}", fmt::join(info.drafters, " and "));
  const ExpertStatistics placed = model.expert_statistics();
  const std::string experts =
      placed.experts == 0 ? ""
                          : fmt::format("; {} of {} experts on the card", placed.on_card, placed.experts);
  return fmt::format("Running on {}{}{}; profile: {} ({}), {} of {} entries; drafts: {}.", info.device,
                     info.emulated ? " with emulated kernels of an older generation" : "", experts,
                     info.profile.source, info.profile.match, info.profile.entries_used,
                     info.profile.entries_needed, drafters);
}

std::string describe_expert_cache(const Model& model) {
  const auto [experts, on_card, hits, misses] = model.expert_statistics();
  if (hits + misses == 0) return "";
  return fmt::format("The card's cache had {:.1f}% of the {} experts that were needed.\n",
                     100 * static_cast<double>(hits) / static_cast<double>(hits + misses), hits + misses);
}

void add_provenance(Json& json, const Model& model) {
  const ModelInfo& info = model.info();
  json["kernels_compiled"] = model.kernels_compiled();
  json["emulated"] = info.emulated;
  json["profile"] = {{"source", info.profile.source},
                     {"match", info.profile.match},
                     {"entries_used", info.profile.entries_used},
                     {"entries_needed", info.profile.entries_needed}};
  if (const auto [experts, on_card, hits, misses] = model.expert_statistics(); experts > 0)
    json["experts"] = {{"count", experts}, {"on_card", on_card}, {"hits", hits}, {"misses", misses}};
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
