// tests/cuda/memory_test.cpp holds the figures against what really fits.
#include <gmock/gmock.h>

#include "runtime/support/json.hpp"
#include "tests/harness/sandbox.hpp"

namespace deltatune {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

ProgramResult plan(const char* model, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {"deltatune", "plan", "--model", model});
  return Sandbox().run(flags);
}

TEST(PlanCommand, SaysWhatFitsAndWhereTheEmbeddingIs) {
  EXPECT_THAT(plan("9B:Q4_K_M", {"--max-memory", "11264", "--draft", "off"}).out,
              AllOf(ContainsRegex("Each token, KiB +32.0 +17.0"), ContainsRegex("tokens +1[0-9]{5} +262144"),
                    HasSubstr("embedding in host memory")));
  EXPECT_THAT(plan("9B:Q4_K_M", {"--max-memory", "23552"}).out, Not(HasSubstr("host memory")));
  EXPECT_THAT(plan("9B", {"--max-memory", "1"}).out, HasSubstr("does not fit"));
}

TEST(PlanCommand, SaysHowManyExpertsAreOnTheCard) {
  EXPECT_THAT(
      plan("35B-A3B:Q4_K_M", {"--max-memory", "11264", "--draft", "off"}).out,
      AllOf(ContainsRegex("Experts on the card, of 10280 +4[0-9]{3} "), HasSubstr("with all experts")));
  EXPECT_THAT(plan("35B-A3B:Q4_K_M", {"--max-memory", "23552"}).out, ContainsRegex("of 10280 +10280 "));
}

TEST(PlanCommand, NeedsOnlyAConfig) {
  Sandbox box;
  std::filesystem::copy_file(DELTATUNE_TEST_DATA "/tiny-model/config.json", box.path("config.json"));
  const ProgramResult result = plan(box.path("config.json").c_str(), {"--max-memory", "4096", "--json"});
  EXPECT_EQ(parse_json(result.out, "the output").at("kv8").at("per_token"), 2 * 272) << result.err;
}

TEST(PlanCommand, RefusesBadInput) {
  for (const std::vector<std::string>& flags :
       std::vector<std::vector<std::string>>{{},
                                             {"--max-memory", "0"},
                                             {"--max-memory", "8", "--arch", "50"},
                                             {"--max-memory", "8", "--set", "kv_bits=4"}})
    EXPECT_EQ(plan("0.8B", flags).exit_code, 2);
}

}  // namespace
}  // namespace deltatune
