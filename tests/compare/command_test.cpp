#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/harness/sandbox.hpp"

namespace deltatune {
namespace {

constexpr const char* made_up_card = DELTATUNE_TEST_DATA "/results/made-up-v1.json";

class CompareCommand : public testing::Test {
 protected:
  /// Three repetitions of each name, a hundredth apart.
  std::string made_up(const std::string& file, const std::vector<std::string>& names, double milliseconds,
                      const std::string& context = "", const std::string& label = "") {
    std::string rows;
    for (const std::string& name : names) {
      for (const double jitter : {0.99, 1.0, 1.01}) {
        rows +=
            fmt::format(R"({}{{"name": "{}", "real_time": {}, "time_unit": "ms", "runs": 1, "label": "{}"}})",
                        rows.empty() ? "" : ",", name, milliseconds * jitter, label);
      }
    }
    return sandbox.write(file, fmt::format(R"({{"context": {{{}}}, "benchmarks": [{}]}})", context, rows));
  }

  ProgramResult compare(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"deltatune", "compare"});
    return sandbox.run(arguments);
  }

  /// The terminal's, the Markdown and the page.
  std::vector<std::string> reports(std::vector<std::string> files) {
    files.insert(files.end(), {"--markdown", sandbox.path("r.md"), "--html", sandbox.path("r.html")});
    const ProgramResult result = compare(files);
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return {result.out, sandbox.read("r.md"), sandbox.read("r.html")};
  }

  Sandbox sandbox;
};

testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  return testing::AssertionResult(text.find(part) != std::string::npos) << "\"" << part << "\" in\n" << text;
}

TEST_F(CompareCommand, FailsOnlyWhenAskedAndOnlyForARegression) {
  const std::string old = made_up("old.json", {"a"}, 10), slow = made_up("slow.json", {"a"}, 12);
  EXPECT_EQ(compare({old, slow}).exit_code, 0);
  EXPECT_EQ(compare({old, old, "--fail-slower", "0"}).exit_code, 0);
  EXPECT_EQ(compare({slow, old, "--fail-slower", "5"}).exit_code, 0);
  EXPECT_EQ(compare({old, slow, "--fail-slower", "25"}).exit_code, 0);

  const ProgramResult result =
      compare({"--fail-slower", "5%", old, old, slow, "--html", sandbox.path("r.html")});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_TRUE(mentions(result.out, "+20.0%  slower"));
  EXPECT_TRUE(mentions(sandbox.read("r.html"), "+20.0% slower"));
}

TEST_F(CompareCommand, ReportsRowsThatOnlyOneSideHas) {
  for (const auto& report : reports({made_up("x.json", {"a", "b"}, 1), made_up("y.json", {"b", "c"}, 1)})) {
    EXPECT_TRUE(mentions(report, "Only in x, not in y: a."));
    EXPECT_TRUE(mentions(report, "Only in y, not in x: c."));
  }
}

TEST_F(CompareCommand, DrawsEveryChartOnAPageThatFetchesNothing) {
  const std::string page = reports({made_up_card}).back();
  for (const char* part : {"256k tokens/s at 2048", "title=\"deltanet: 1.80 ms\"", "1.25×",
                           "<code>chunk=64</code>", "prefill/32768 (out of memory)"}) {
    EXPECT_TRUE(mentions(page, part));
  }
  for (const char* part : {"<script", "src=", "href=", "url(", "@import"}) EXPECT_FALSE(mentions(page, part));
}

TEST_F(CompareCommand, MarksAnEmulatedRunWhereverItIsNamed) {
  const std::string context = R"("gpu": "Made-up card", "sm": "90", "emulated": "sm_70")";
  for (const auto& report :
       reports({made_up_card, made_up("old-kernels.json", {"prefill/128"}, 9, context)})) {
    EXPECT_TRUE(mentions(report, "Made-up card (emulating sm_70)"));
    EXPECT_TRUE(mentions(report, "not timings of sm_70"));
  }
}

TEST_F(CompareCommand, TextFromTheFilesStaysText) {
  const std::string text = R"(<img onerror=\"x\">|[a](b)\n# \u001b[2J)";
  std::string context = R"("date": "")";
  for (const char* key :
       {"gpu", "sm", "driver", "toolkit", "cublas", "commit", "model", "profile", "emulated"}) {
    context += fmt::format(R"(, "{}": "{}")", key, text);
  }
  const std::vector<std::string> names{text, "prefill/8", "default/8", "operation/" + text + "/8"};
  const auto all = reports({made_up_card, made_up("<img>.json", names, 1, context, text)});
  for (const auto& report : all) {
    EXPECT_FALSE(mentions(report, "\x1b"));
    EXPECT_FALSE(mentions(report, "\n# "));
  }
  EXPECT_TRUE(mentions(all[1], R"(&gt;\|\[a\](b))"));
  for (const char* markup : {"<img", "onerror=\""}) {
    EXPECT_FALSE(mentions(all[1], markup));
    EXPECT_FALSE(mentions(all[2], markup));
  }
}

TEST_F(CompareCommand, BadUsageLosesNothing) {
  const std::string a = made_up("a.json", {"a"}, 1), b = made_up("b.json", {"a"}, 1),
                    before = sandbox.read("a.json");
  EXPECT_EQ(compare({"--html", a, b}).exit_code, 2);
  EXPECT_EQ(compare({a, "--fail-slower", "5"}).exit_code, 2);
  EXPECT_EQ(compare({a, sandbox.path("absent.json")}).exit_code, 2);
  for (const char* percent : {"-1", "nan", "five", "2,5", ""}) {
    EXPECT_EQ(compare({a, b, "--fail-slower", percent}).exit_code, 2) << percent;
  }
  EXPECT_EQ(sandbox.read("a.json"), before);
}

}  // namespace
}  // namespace deltatune
