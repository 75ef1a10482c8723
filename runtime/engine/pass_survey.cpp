#include "runtime/engine/pass_survey.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "runtime/engine/pass.hpp"
#include "runtime/sampling/card_sampler.hpp"

namespace deltatune {
namespace {

/// Every kind of group that fills exactly this many rows, in one pass. No real pass is that full.
std::vector<Group> groups_filling(int rows, int position) {
  std::vector<Group> groups;
  for (int tokens = std::min(rows, longest_in_a_group); tokens >= few_tokens; tokens /= 2) {
    const int sequences = rows / footprint_of(tokens);
    if (sequences > 1) groups.push_back({tokens, sequences, typical_context(tokens, position)});
  }
  return groups;
}

std::vector<PassForm> forms_with(int rows, int position) {
  const Group alone{rows, 1, typical_context(rows, position)};
  const Group one_step{1, 1, typical_context(1, position)};
  const Group steps{1, std::min(rows, most_sequences), one_step.context};
  const Yield logits{true};
  std::vector<PassForm> forms{{rows, {alone}, one_step, logits},
                              {rows, {alone}, steps, logits},
                              {rows, {alone}, steps, {true, Reading::scores}}};
  if (rows <= most_sequences) forms.push_back({rows, {steps}, steps, {true, Reading::last_hidden}});
  // A step by itself may be fused, and then shows none of the mixers that it has beside a prompt.
  if (rows == few_tokens) forms.push_back({rows, {alone, one_step}, steps, logits});
  if (std::has_single_bit(static_cast<unsigned>(rows))) {
    PassForm& crowded = forms.emplace_back(PassForm{rows, groups_filling(rows, position), steps, logits});
    crowded.groups.insert(crowded.groups.begin(), alone);
    crowded.groups.push_back(steps);
  }
  return forms;
}

}  // namespace

PassSurvey survey_passes(const Plan& plan, int longest) {
  PassSurvey survey;
  // Drawing tokens takes the same scratch, between passes.
  survey.scratch_bytes = card_sampler::scratch_bytes(plan.shape().vocabulary);
  for (const KernelSpec& kernel : card_sampler::kernels_needed(plan.shape().vocabulary))
    survey.kernels.insert(kernel);

  // Layers with the same tasks launch alike, but for the last.
  const ModelWeights weights =
      stand_in_weights(with_layers(plan.shape(), typical_layers(plan.shape()))).weights;
  std::size_t ignored = 0;
  Scratch nowhere = Scratch::unbacked(ignored);
  std::map<Key, Choice> choices;
  const PassResources resources{plan, weights, 0, nowhere.take<float>(1), survey.scratch(), &choices};
  std::vector<kernels::Step> steps(1, {.tokens = 1});

  const int slice = std::min(longest, plan.slice_tokens());
  for (int rows = 1; rows <= slice; rows = padded_rows(rows + 1)) {
    std::set<PassForm> forms;
    for (const int position : context_buckets) {
      for (const PassForm& form : forms_with(rows, position)) forms.insert(form);
    }
    for (const PassForm& form : forms) {
      steps.resize(std::max<std::size_t>(steps.size(), form.step_count()), steps.front());
      PassHeader header(form, nowhere);
      header.steps = header.last_steps = steps.data();
      enqueue_pass(survey, resources, form, header, header);
      survey.products.clear();
    }
    survey.scratch_by_slice[rows] = survey.scratch_bytes;
  }
  return survey;
}

}  // namespace deltatune
