#include <gtest/gtest.h>

#include <array>
#include <random>

#include "tests/fuzz/parsers.hpp"

namespace deltatune {
namespace {

constexpr int mutants_per_seed = 3000;

constexpr std::array awkward_values{
    "0",  "-1",       "2147483648", "18446744073709551615", "1e999", "0.5", "null", "true", "\"\"", "[]",
    "{}", "[[1],{}]", "\"\xff\"",   "\"\\u0000\""};

std::string mutated(std::string input, std::mt19937& random) {
  // Half of the changes fall near the start, where a binary format keeps its header.
  const std::size_t at = random() % std::min<std::size_t>(input.size(), random() % 2 == 0 ? 600 : SIZE_MAX);
  const std::size_t length = 1 + random() % 12;
  const std::size_t digit = std::min(input.find_first_of("0123456789", at), input.size() - 1);
  const std::size_t value = std::min(input.find_first_of(":,[", at), input.size() - 1) + 1;
  switch (random() % 8) {
    case 0:
      return input.substr(0, at + 1);
    case 1:
      return input.erase(at + 1, length);
    case 2:
      return input.insert(at, input.substr(random() % input.size(), length));
    case 3:
      return input.replace(at, 1, 1, static_cast<char>(input[at] ^ 1 << random() % 8));
    case 4:
    case 5:
      return input.replace(digit, 1, 1, static_cast<char>('0' + random() % 10));
    default:
      return input.replace(value, input.find_first_of(",]}", value) - value,
                           awkward_values[random() % awkward_values.size()]);
  }
}

class Mutants : public testing::TestWithParam<const char*> {};

TEST_P(Mutants, AreReadSoundlyOrRefusedAsBadInput) {
  const Parser& parser = parser_named(GetParam());
  std::mt19937 random(1);
  int refused = 0;
  for (const std::string& seed : parser.seeds()) {
    ASSERT_TRUE(parser.accepts(seed));
    for (int i = 0; i < mutants_per_seed; ++i) {
      std::string input = seed;
      for (int changes = 0; changes <= i % 3; ++changes) input = mutated(input, random);
      ASSERT_NO_THROW(refused += parser.accepts(input) ? 0 : 1)
          << testing::PrintToString(input.substr(0, 2000));
    }
  }
  EXPECT_GT(refused, mutants_per_seed / 10);
}

INSTANTIATE_TEST_SUITE_P(Of, Mutants,
                         testing::Values("safetensors", "gguf", "state", "profile", "tokenizer", "text",
                                         "ids", "batch", "messages", "call"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace deltatune
