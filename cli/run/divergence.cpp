#include "cli/run/divergence.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace deltatune {
namespace {

using Logits = std::vector<float>;

/// Calls `visit(index, logits)` with the prediction of each token from `from` to `to`. It takes a decode step
/// for each, so the logits are those that generation would see.
template <class Visit>
void predict(const Model& model, const std::vector<Token>& ids, const std::vector<Window>& windows, int slice,
             int from, int to, Visit visit) {
  for (const Window& window : windows) {
    const int first = std::max(window.first, from), end = std::min(window.end, to);
    if (first >= end) continue;
    Sequence sequence = model.start({.capacity = window.end - window.start});
    for (const std::vector<Token>& part : slices_of({ids.begin() + window.start, ids.begin() + first}, slice))
      sequence.append(part);
    for (int index = first; index < end; ++index) {
      visit(index, sequence.logits());
      if (index + 1 < end) sequence.append({ids[index]});
    }
  }
}

double log_sum_exp(const Logits& logits) {
  const float largest = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(double{logit} - largest);
  return largest + std::log(total);
}

void add_token(Divergence& divergence, int index, Token token, const Logits& own, const Logits& reference) {
  const double own_total = log_sum_exp(own), reference_total = log_sum_exp(reference);
  double kl = 0;
  for (std::size_t id = 0; id < own.size(); ++id) {
    const double expected = reference[id] - reference_total;
    kl += std::exp(expected) * (expected - (own[id] - own_total));
  }
  divergence.scores[index] = static_cast<float>(own[token] - own_total);
  divergence.reference_scores[index] = static_cast<float>(reference[token] - reference_total);
  divergence.kl[index] = static_cast<float>(std::max(kl, 0.0));
}

auto favourite_of(const Logits& logits) { return std::ranges::max_element(logits) - logits.begin(); }

void require_same_tokens(const Model& reference, const ScoreRequest& request, const Prompt& prompt) {
  if (!prompt.text || !reference.info().has_tokenizer || reference.encode(*prompt.text) == prompt.ids) return;
  throw bad_input("--against {}: its tokenizer splits {} differently; compare models that share one",
                  request.against.value_or(""), prompt.origin);
}

}  // namespace

Divergence measure_divergence(const ScoreRequest& request, Model model, const Prompt& prompt,
                              const std::vector<Window>& windows) {
  const std::vector<Token>& ids = prompt.ids;
  const int count = static_cast<int>(ids.size());
  const int per_round =
      static_cast<int>(std::clamp<std::size_t>(request.held_logits / model.info().vocabulary, 1, count));
  const std::vector<float> unknown(count, std::numeric_limits<float>::quiet_NaN());
  Divergence divergence{unknown, unknown, unknown};

  std::optional<Model> loaded = std::move(model);
  bool is_reference = false;
  for (int from = 1; from < count; from += per_round) {
    // The model that ended the last round starts this one, so a round loads only once.
    const int to = std::min(count, from + per_round);
    std::vector<Logits> held;
    predict(*loaded, ids, windows, request.slice, from, to,
            [&](int /*index*/, Logits logits) { held.push_back(std::move(logits)); });

    is_reference = !is_reference;
    LoadOptions options = request.load;
    if (is_reference) options.settings = request.against_settings;
    if (from > 1) options.on_warning = nullptr;
    loaded.emplace(is_reference ? request.against.value_or("") : request.model, options);
    if (from == 1) require_same_tokens(*loaded, request, prompt);

    predict(*loaded, ids, windows, request.slice, from, to, [&](int index, const Logits& logits) {
      const Logits& other = held[index - from];
      add_token(divergence, index, ids[index], is_reference ? other : logits, is_reference ? logits : other);
      divergence.top1_agreements += favourite_of(logits) == favourite_of(other) ? 1 : 0;
    });
  }
  return divergence;
}

}  // namespace deltatune
