#include "cli/run/score.hpp"

#include <cmath>
#include <numeric>
#include <ostream>
#include <span>

#include "cli/run/divergence.hpp"
#include "cli/run/report.hpp"
#include "runtime/device/memory.hpp"
#include "runtime/model/checkpoint.hpp"
#include "runtime/ops/settings.hpp"

namespace deltatune {
namespace {

/// For a prompt that is longer than the model's context.
constexpr int usual_window = 8192;

/// Of those that are known.
double mean_of(std::span<const float> values) {
  if (std::isnan(values.front())) values = values.subspan(1);
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double perplexity_of(std::span<const float> scores) { return std::exp(-mean_of(scores)); }

/// Refuses from its headers a model that cannot be compared, before the other has done any work. Gives the
/// positions that both have.
int positions_of_both(const ScoreRequest& request, const ModelInfo& info) {
  if (!request.against) return info.max_positions;
  for (const std::string& setting : request.against_settings) parse_setting(setting);
  const ModelShape reference = read_shape(*request.against);
  if (reference.vocabulary != info.vocabulary) {
    throw bad_input(
        "--against {}: it has {} logits, and the model has {}; compare models that share a vocabulary",
        *request.against, reference.vocabulary, info.vocabulary);
  }
  return std::min(reference.max_positions, info.max_positions);
}

int window_size(const ScoreRequest& request, int tokens, int positions) {
  if (request.window > positions)
    throw bad_input("--window {} is past the model's capacity of {} positions", request.window, positions);
  if (request.window > 0) return std::min(request.window, tokens);
  return tokens <= positions ? tokens : std::min(usual_window, positions);
}

std::vector<float> scores_in(const Model& model, const ScoreRequest& request, const std::vector<Token>& ids,
                             const std::vector<Window>& windows) {
  std::vector<float> scores;
  for (const Window& window : windows) {
    const auto slices = [&](int from, int to) {
      return slices_of({ids.begin() + from, ids.begin() + to}, request.slice);
    };
    Sequence sequence = start_sequence(model, request.source, window.end - window.start);
    for (const std::vector<Token>& slice : slices(window.start, window.first)) sequence.append(slice);
    for (const std::vector<Token>& slice : slices(window.first, window.end))
      std::ranges::copy(sequence.score(slice), std::back_inserter(scores));
  }
  return scores;
}

/// The keys of the JSON object that hold results. NaN is written as null.
Json results_of(const std::vector<float>& scores) {
  return {{"perplexity", perplexity_of(scores)}, {"scores", scores}};
}

Json results_of(const Divergence& divergence) {
  Json against = results_of(divergence.reference_scores);
  against["kl_divergence"] = mean_of(divergence.kl);
  against["top1_agreement"] = divergence.top1_agreements / static_cast<double>(divergence.kl.size() - 1);
  against["kl_divergences"] = divergence.kl;
  Json results = results_of(divergence.scores);
  results["against"] = std::move(against);
  return results;
}

std::string as_text(const Json& results) {
  const double perplexity = results.at("perplexity");
  if (!results.contains("against")) return fmt::format("{:.7g}\n", perplexity);
  const auto against = [&](const char* key) { return results.at("against").at(key).get<double>(); };
  return fmt::format(
      "Perplexity: {:.7g}, against {:.7g}\nMean KL divergence: {:.4g}\nTop-1 agreement: {:.2f}%\n",
      perplexity, against("perplexity"), against("kl_divergence"), 100 * against("top1_agreement"));
}

}  // namespace

void score_prompt(const ScoreRequest& request, std::ostream& out, std::ostream& notes) {
  Prompt prompt = read_prompt(request.source, request.load.on_warning);
  const int saved = saved_tokens(request.source);
  Model model(request.model, request.load);
  const int positions = positions_of_both(request, model.info());
  // A saved state is the context of one window only.
  (request.source.state ? tokenize_and_check : tokenize_any_length)(model, request, prompt);
  const int tokens = static_cast<int>(prompt.ids.size());
  if (tokens <= (saved == 0 ? 1 : 0))
    throw bad_input("{}: there is nothing to score; give a token that follows another", prompt.origin);
  const int window = window_size(request, tokens, positions);
  const std::vector<Window> windows = windows_over(tokens, window);

  if (!request.json) notes << describe(model) << '\n';
  if (!request.json && windows.size() > 1)
    notes << fmt::format("Scoring {} tokens in {} windows of {}.\n", tokens, windows.size(), window);
  Json provenance;
  add_provenance(provenance, model);
  Json json{{"prompt_ids", prompt.ids}, {"window", window}};
  try {
    json.update(request.against ? results_of(measure_divergence(request, std::move(model), prompt, windows))
                                : results_of(scores_in(model, request, prompt.ids, windows)));
  } catch (const OutOfMemory& error) {
    if (request.source.state) throw;
    throw OutOfMemory(fmt::format("{}. A --window of less than {} tokens takes less", error.what(), window));
  }
  json.update(provenance);
  out << (request.json ? json.dump() + '\n' : as_text(json));
}

}  // namespace deltatune
