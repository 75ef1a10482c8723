#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

namespace deltatune {

/// What a float32 run by transformers or llama.cpp gives. Whatever a model's file leaves out is empty.
struct ExpectedCase {
  std::vector<std::int32_t> ids, greedy_ids;
  std::vector<float> last_logits, last_hidden, scores;
};

/// Of a checkpoint's folder, or of a GGUF file with a .json of the same name beside it.
std::vector<ExpectedCase> expected_cases(const std::filesystem::path& model);

/// In the L2 norm. NaN, which no tolerance admits, if the sizes differ.
double relative_distance(std::span<const float> values, std::span<const float> expected);

}  // namespace deltatune
