// How a layer's router and experts lie in device memory.
#pragma once

#include <vector>

#include "kernels/moe/launch.hpp"
#include "runtime/ops/tasks.hpp"

namespace deltatune {

/// One expert's matrices lie together, so that one copy brings it to the card.
struct ExpertLayout {
  struct Matrix {
    Projection projection;
    std::size_t offset = 0;
  };

  /// `part` is that of the task `experts`.
  ExpertLayout(const ModelShape& shape, const Part& part);

  /// One with the SwiGLU epilogue, unless gate and up differ in type. The down projection comes last.
  std::vector<Matrix> matrices;
  std::size_t alignment = 16;  ///< Of the distance between experts, which TMA counts in whole rows.
  std::size_t bytes = 0;

  [[nodiscard]] bool has(int layout) const;
};

/// The types of a layer's routed experts.
Part expert_part(const ModelShape& shape, int layer);

/// Whether a layer's shared expert has the width and types of the others, and so runs as one more of them. If
/// not, it runs as a dense MLP.
bool is_shared_expert_alike(const ModelShape& shape, int layer);

inline kernels::Routing routing_of(const ModelShape& shape, bool with_shared = false) {
  return {shape.experts, shape.experts_per_token, with_shared ? 1 : 0};
}

/// How many different experts that many tokens are expected to pick, if they all are as likely.
double expected_experts(const ModelShape& shape, int tokens);

}  // namespace deltatune
