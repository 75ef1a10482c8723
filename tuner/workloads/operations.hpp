// The workload of each operation. `tokens` of the problem's rows are real.
#pragma once

#include "tuner/workloads/op_benchmark.hpp"

namespace deltatune {

/// The one that the tuner uses for the problem.
std::unique_ptr<OpBenchmark> make_op_benchmark(Device& device, const Problem& problem);

/// A few inputs of each row are multiplied by `outliers`.
std::unique_ptr<OpBenchmark> projection(Device& device, const Problem& problem, float outliers = 1);

std::unique_ptr<OpBenchmark> router(Device& device, const Problem& problem);

enum class RoutingSkew {
  even,
  skewed,    ///< Each expert has a bias as large as the spread of its logits, so a few get most tokens.
  both,      ///< The runs that are timed together take turns. The one that is checked is skewed.
  all_tied,  ///< Every token picks the first experts, and the others get none.
};

/// From given logits, which differ from token to token and from run to run.
std::unique_ptr<OpBenchmark> routed_experts(Device& device, const Problem& problem, RoutingSkew skew);

std::unique_ptr<OpBenchmark> attention_mixer(Device& device, const Problem& problem, int tokens);

/// From queries after RoPE and a full KV cache to the gated output.
std::unique_ptr<OpBenchmark> attention_core(Device& device, const Problem& problem, int tokens);

/// Its heads range from those that never forget to those that forget at once.
std::unique_ptr<OpBenchmark> deltanet_mixer(Device& device, const Problem& problem, int tokens);

struct DeltaInputs {
  int tokens = 0;
  float key_cosine = 0;  ///< Of a head's keys to each other.
  bool zero_state = true;

  /// Both take a head and a Gaussian sample.
  std::function<double(int, double)> log_decay;
  std::function<double(int, double)> beta = [](int /*head*/, double draw) { return oracle::sigmoid(draw); };
};

/// From normalised q, k, v and gates to the output before its norm, and the final state. Needs one sequence,
/// and a variant other than `step`.
std::unique_ptr<OpBenchmark> deltanet_core(Device& device, const Problem& problem, const DeltaInputs& inputs);

/// The gate of the published benchmarks: logsigmoid(draw) / 16.
double usual_log_decay(double draw);

}  // namespace deltatune
