#pragma once

#include <compare>
#include <map>

#include "kernels/model/launch.hpp"
#include "runtime/engine/weights.hpp"
#include "runtime/ops/plan.hpp"
#include "runtime/ops/survey.hpp"

namespace deltatune {

/// What the host sends before each pass, in one copy. The ids follow it, and for scoring the id after them
/// too.
struct PassHeader {
  kernels::Step all;
  kernels::Step last;  ///< The last token as a pass of its own.
  kernels::Verdict verdict;
};

/// All that a pass's launches depend on. Passes of the same form share a graph.
struct PassForm {
  enum class Ending { state, logits, scores };  ///< Each includes the ones before.

  int rows = 0;
  Ending ending{};
  int context = 0;  ///< Typical of the first token's, and of the last one's.
  int last_context = 0;

  static PassForm of(int tokens, int position, Ending ending);

  auto operator<=>(const PassForm&) const = default;
};

struct PassResources {
  const Plan& plan;
  const ModelWeights& weights;
  int token_count;  ///< Logits from here on are padding.
  PassHeader* header;
  float* scores;  ///< Of the id after each token.
  Scratch scratch;
};

/// One slice of tokens through the whole model. `header` is the host's copy.
void enqueue_pass(Queue& queue, const PassResources& resources, const PassForm& form,
                  const PassHeader& header);

bool is_capturable(const Plan& plan, const PassForm& form);

struct PassSurvey : Survey {
  std::map<int, std::size_t> scratch_by_slice;  ///< Of passes up to that many rows.
};

/// The kernels and scratch of every form of pass that the plan can meet, up to `longest` rows.
PassSurvey survey_passes(const Plan& plan, int longest = longest_slice);

}  // namespace deltatune
