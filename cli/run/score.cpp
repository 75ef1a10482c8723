#include <cmath>
#include <numeric>
#include <ostream>
#include <span>

#include "cli/run/report.hpp"
#include "cli/run/run.hpp"

namespace deltatune {

void score_prompt(const PromptRequest& request, std::ostream& out, std::ostream& notes) {
  Prompt prompt = read_prompt(request.source, request.load.on_warning);
  const int saved = saved_tokens(request.source);
  const Model model(request.model, request.load);
  tokenize_and_check(model, request, prompt);
  const std::size_t unscored = saved == 0 ? 1 : 0;
  if (prompt.ids.size() <= unscored) {
    throw bad_input("{}: there is nothing to score; give a token that follows another", prompt.origin);
  }
  if (!request.json) notes << describe(model.info()) << '\n';

  Sequence sequence = start_sequence(model, request.source, std::ssize(prompt.ids));
  std::vector<float> scores;
  for (const std::vector<Token>& slice : slices_of(prompt.ids, request.slice)) {
    for (const float score : sequence.score(slice)) scores.push_back(score);
  }
  const auto known = std::span(scores).subspan(unscored);
  const double perplexity = std::exp(-std::accumulate(known.begin(), known.end(), 0.0) / known.size());

  if (!request.json) {
    out << fmt::format("{:.7g}\n", perplexity);
    return;
  }
  Json json{
      {"prompt_ids", prompt.ids}, {"perplexity", perplexity}, {"scores", scores}};  // NaN is written as null.
  add_provenance(json, model);
  out << json.dump() << '\n';
}

}  // namespace deltatune
