#include "tests/reference/expected.hpp"

#include <cmath>

#include "runtime/support/json.hpp"

namespace deltatune {

std::vector<ExpectedCase> expected_cases(const std::filesystem::path& model) {
  const bool is_gguf = model.extension() == ".gguf";
  const Json file =
      read_json(is_gguf ? std::filesystem::path(model).replace_extension(".json") : model / "expected.json");
  const std::vector<std::int32_t> no_ids;
  const std::vector<float> no_values;
  std::vector<ExpectedCase> cases;
  for (const Json& entry : file.at("cases")) {
    cases.push_back({entry.value("ids", no_ids), entry.value("greedy_ids", no_ids),
                     entry.value("last_logits", no_values), entry.value("last_hidden", no_values),
                     entry.value("scores", no_values)});
  }
  return cases;
}

double relative_distance(std::span<const float> values, std::span<const float> expected) {
  if (values.size() != expected.size()) return NAN;
  double difference = 0, size = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    difference += std::pow(values[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(difference / size);
}

}  // namespace deltatune
