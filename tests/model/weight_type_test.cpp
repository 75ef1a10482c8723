#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "runtime/model/random_blocks.hpp"
#include "runtime/support/json.hpp"

namespace deltatune {
namespace {

class EveryType : public testing::TestWithParam<WeightType> {};

INSTANTIATE_TEST_SUITE_P(, EveryType, testing::ValuesIn(all_weight_types),
                         [](const auto& test) { return std::string(name_of(test.param)); });

class GgufType : public EveryType {};

std::vector<WeightType> gguf_types() {
  std::vector<WeightType> types;
  std::ranges::copy_if(all_weight_types, std::back_inserter(types), kernels::is_in_gguf);
  return types;
}

INSTANTIATE_TEST_SUITE_P(, GgufType, testing::ValuesIn(gguf_types()),
                         [](const auto& test) { return std::string(name_of(test.param)); });

/// As make_decodings.py has it: of the exact bits, but for the sign of a zero and the payload of a NaN.
std::uint64_t digest_of(const std::vector<float>& weights) {
  std::uint64_t digest = 0;
  for (const float weight : weights) {
    const std::uint32_t bits = std::isnan(weight) || weight == 0 ? 0 : std::bit_cast<std::uint32_t>(weight);
    digest = (digest * 31 + bits) % ((std::uint64_t{1} << 56) - 5);
  }
  return digest;
}

TEST_P(GgufType, DecodesAsTheGgufPackageDoes) {
  const std::string name(name_of(GetParam()));
  const Json expected = read_json(DELTATUNE_TEST_DATA "/decodings.json", 1 << 20).at(name);
  EXPECT_EQ(parse_weight_type(name), expected["id"].get<WeightType>());

  std::vector<float> weights(1 << 18);
  ASSERT_EQ(bytes_of(GetParam(), weights.size()), expected["bytes"]);
  std::vector<std::byte> misaligned(1);
  std::mt19937 random;
  std::generate_n(std::back_inserter(misaligned), expected["bytes"].get<int>(),
                  [&] { return std::byte(random()); });
  decode(GetParam(), &misaligned[1], weights);
  EXPECT_EQ(std::vector(weights.begin(), weights.begin() + 2), expected["first"].get<std::vector<float>>());
  EXPECT_EQ(digest_of(weights), expected["digest"]);
}

TEST_P(EveryType, HasRandomBlocksOfTheDeviationAsked) {
  constexpr float deviation = 0.02F;
  std::vector<float> weights(1 << 16);
  const std::size_t count = weights.size() / block_size(GetParam()).weights;
  const std::vector<std::byte> blocks = random_blocks(GetParam(), count, deviation, 7);
  EXPECT_EQ(blocks, random_blocks(GetParam(), count, deviation, 7));
  EXPECT_NE(blocks, random_blocks(GetParam(), count, deviation, 8));

  decode(GetParam(), blocks.data(), weights);
  const auto size = static_cast<double>(weights.size());
  EXPECT_NEAR(std::accumulate(weights.begin(), weights.end(), 0.0) / size, 0, deviation / 20);
  EXPECT_NEAR(std::sqrt(std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0) / size),
              deviation, deviation / 8);
}

}  // namespace
}  // namespace deltatune
