#include "runtime/api/prefix_cache.hpp"

#include "tests/api/on_each_device.hpp"

namespace deltatune {
namespace {

class CachedPrefixes : public OnEachDevice {};

TEST_P(CachedPrefixes, GiveTheLogitsOfAWholePrefill) {
  PrefixCache prefixes(*model);
  const auto cached_tokens = [&](const std::vector<Token>& prompt, const std::vector<int>& partings) {
    auto [sequence, cached] = prefixes.prefill(prompt, partings, static_cast<int>(prompt.size()));
    EXPECT_TRUE(agree(sequence.logits(), prefilled(*model, prompt).logits()));
    prefixes.keep(std::move(sequence), prompt);
    return cached;
  };
  EXPECT_EQ(cached_tokens({1, 2, 3, 4}, {2, 2}), 0);
  EXPECT_EQ(cached_tokens({1, 2, 3, 4, 5, 6}, {2, 5}), 4);
  EXPECT_EQ(cached_tokens({1, 2, 3, 4, 5, 7, 8}, {2, 6}), 5);
  EXPECT_EQ(cached_tokens({1, 2, 9, 9}, {3, 3}), 2);
  EXPECT_EQ(cached_tokens({1, 2, 8, 8}, {3, 3}), 0);
}

INSTANTIATE_TEST_SUITE_P(Cpu, CachedPrefixes, testing::Values(cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, CachedPrefixes, testing::Values(0));

}  // namespace
}  // namespace deltatune
