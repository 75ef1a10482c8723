#pragma once

#include <gtest/gtest.h>

#include <optional>

#include "runtime/cuda/open.hpp"
#include "runtime/model/safetensors/file.hpp"
#include "tests/api/models.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/harness/variable.hpp"
#include "tests/reference/expected.hpp"

namespace deltatune {

inline Model where_token_0_is_nan(Sandbox& box) {
  std::filesystem::copy(odd_model, box.path(""));
  std::string shard = box.read("half.safetensors");
  const char* first_row =
      parse_safetensors(shard, "shard").tensors.at("model.embed_tokens.weight").bytes.data();
  shard.replace(first_row - shard.data(), 2, "\xff\xff");
  box.write("half.safetensors", shard);
  return on_cpu(box.path(""));
}

inline std::vector<Token> part(const std::vector<Token>& tokens, int from, int to) {
  return {tokens.begin() + from, tokens.begin() + to};
}

/// The same promises hold on the CPU and on a card.
class OnEachDevice : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (GetParam() != cpu && list_devices().empty()) GTEST_SKIP() << "there is no GPU";
    model.emplace(tiny_model, LoadOptions{.device = GetParam(), .profile = "none"});
  }

  [[nodiscard]] testing::AssertionResult agree(const std::vector<float>& ours,
                                               const std::vector<float>& theirs) const {
    const double distance = relative_distance(ours, theirs);
    return testing::AssertionResult(distance <= tolerance) << "they are " << distance << " apart";
  }

  const double tolerance = GetParam() == cpu ? 1e-4 : 0.025;
  const std::vector<ExpectedCase> cases = expected_cases(tiny_model);
  const ExpectedCase& expected = cases[6];
  const int length = static_cast<int>(expected.ids.size());
  Sandbox box;
  static inline const Sandbox kernel_cache;  ///< One for all tests, as a card's kernels take long to compile.
  const ScopedVariable cache{"XDG_CACHE_HOME", kernel_cache.path("cache")};
  std::optional<Model> model;
};

}  // namespace deltatune
