#pragma once

#include <optional>

#include "deltatune/model.hpp"
#include "tuner/bench/measurements.hpp"

namespace deltatune {

struct JobSizes {
  int texts = 1000, text_tokens = 32;
  int prefix_tokens = 1000, candidates = 200, candidate_tokens = 24;
  int history_tokens = 30000, turn_tokens = 50;
  int requests = 128, prompt_tokens = 8192, generated_tokens = 1024;
};

/// It takes seconds, so it runs only when asked for.
constexpr std::string_view serving_row = "job/serve";

/// End-to-end benchmarks, timed by the wall clock through the public API. Nothing is loaded until a row
/// starts.
class Jobs {
 public:
  Jobs(std::string path, LoadOptions options, const JobSizes& sizes = {});

  /// Those that fit a model with so many positions.
  [[nodiscard]] std::vector<Measurement> rows(int max_positions);

  /// Frees the model. The next row to start loads it again.
  void unload() { model_.reset(); }

 private:
  const Model& model();
  std::vector<std::vector<Token>> random_texts(int count, int tokens);
  Stopwatch start_embed();
  Stopwatch start_rerank();
  Stopwatch start_agent();
  Stopwatch start_serve();

  std::string path_;
  LoadOptions options_;
  JobSizes sizes_;
  std::optional<Model> model_;
  int prompts_sent_ = 0;
};

}  // namespace deltatune
