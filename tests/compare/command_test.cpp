#include <fmt/core.h>
#include <gtest/gtest.h>

#include "runtime/support/json.hpp"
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

  std::string on_card(const std::string& file, const std::string& card, const std::string& model,
                      double milliseconds) {
    return made_up(file, {"prefill/128"}, milliseconds,
                   fmt::format(R"("gpu": "{}", "model": "{}")", card, model));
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

TEST_F(CompareCommand, FailsForARowThatNoLongerRuns) {
  const std::string old = made_up("old.json", {"a", "b"}, 1);
  const auto gate = [&](const std::string& rows) {
    const std::string text = R"({"benchmarks": [{"name": "a", "real_time": 1e6}, )" + rows + "]}";
    return compare({old, sandbox.write("new.json", text), "--fail-slower", "5"});
  };
  const std::string error = R"({"name": "b", "error_occurred": true, "error_message": "no memory"})";
  EXPECT_TRUE(mentions(gate(error).out, "Failed in new: b (no memory)."));
  EXPECT_EQ(gate(error).exit_code, 1);
  EXPECT_EQ(compare({sandbox.path("new.json"), sandbox.path("new.json"), "--fail-slower", "5"}).exit_code, 0);
  EXPECT_EQ(gate(R"({"name": "b", "real_time": 1e6}, )" + error).exit_code, 1);
  EXPECT_EQ(gate(R"({"name": "b", "real_time": 0})").exit_code, 1);
  EXPECT_EQ(gate(R"({"name": "b", "skipped": true})").exit_code, 0);
}

TEST_F(CompareCommand, AGateWithNothingInCommonIsBadInput) {
  const std::string a = made_up("a.json", {"a"}, 1), b = made_up("b.json", {"b"}, 1);
  EXPECT_EQ(compare({a, b}).exit_code, 0);
  const ProgramResult result = compare({a, a, b, "--fail-slower", "5", "--markdown", sandbox.path("r.md")});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_TRUE(mentions(result.err, "b.json have no timed benchmark in common"));
  EXPECT_TRUE(mentions(sandbox.read("r.md"), "no timed benchmark in common"));
  EXPECT_EQ(compare({a, b, made_up("slow.json", {"a"}, 2), "--fail-slower", "5"}).exit_code, 1);
}

TEST_F(CompareCommand, JudgesEachCardAgainstItsOwnBaseline) {
  on_card("good/old/result.json", "Old", "0.8b", 40);
  on_card("good/old/4b.json", "Old", "4B", 10);
  on_card("good/new/RESULT.JSON", "New", "0.8B", 2);
  sandbox.write("good/new/profile.json", R"({"format_version": 1, "models": []})");
  sandbox.write("good/new/report.html", "<html>");
  const std::string old = on_card("a.json", "Old", "0.8B", 40),
                    first = on_card("c.json", "First", "0.8B", 99);
  const auto gate = [&](std::vector<std::string> files) {
    files.insert(files.end(), {"--baseline", sandbox.path("good"), "--fail-slower", "5", "--html",
                               sandbox.path("r.html")});
    return compare(files);
  };

  const ProgramResult steady = gate({on_card("b.json", "New", "0.8B", 2), old, first});
  EXPECT_EQ(steady.exit_code, 0) << steady.err;
  EXPECT_TRUE(mentions(steady.out, "old/result.json to Old: 1 same"));
  EXPECT_TRUE(mentions(steady.out, "No baseline for First"));
  for (const char* point : {"64.0k tokens/s at 128", "3.20k tokens/s at 128", "1.29k tokens/s at 128"}) {
    EXPECT_TRUE(mentions(sandbox.read("r.html"), point));
  }
  EXPECT_EQ(gate({on_card("b.json", "New", "0.8B", 3), old}).exit_code, 1);
  EXPECT_EQ(gate({first}).exit_code, 2);
  EXPECT_EQ(gate({sandbox.path("good/old/4b.json")}).exit_code, 2) << "a file is not its own baseline";

  on_card("good/again.json", "Old", "0.8B", 40);
  EXPECT_TRUE(mentions(gate({old}).err, "move one out"));
  sandbox.write("good/again.json", R"({"benchmarks": [)");
  EXPECT_TRUE(mentions(gate({old}).err, "again.json"));
  EXPECT_TRUE(mentions(compare({old, "--baseline", sandbox.path("absent")}).err, "--baseline"));
}

TEST_F(CompareCommand, FindsBaselinesThroughLinks) {
  on_card("store/a.json", "A", "0.8B", 1);
  on_card("good/b.json", "B", "0.8B", 1);
  for (const auto& [link, target] : {std::pair("a", "../store"), {"again", "../store"}, {"loop", "."}})
    std::filesystem::create_symlink(target, sandbox.path("good/") + link);
  const std::vector<std::string> gate{on_card("a.json", "A", "0.8B", 2),
                                      on_card("b.json", "B", "0.8B", 1),
                                      "--baseline",
                                      sandbox.path("good"),
                                      "--fail-slower",
                                      "5"};
  EXPECT_EQ(compare(gate).exit_code, 1);
  std::filesystem::remove_all(sandbox.path("store"));
  EXPECT_TRUE(mentions(compare(gate).err, "good/a"));
}

TEST_F(CompareCommand, NeverJudgesOneModelByAnother) {
  const std::string large = on_card("large.json", "A", "4B", 5),
                    small = on_card("small.json", "A", "0.8B", 2);
  EXPECT_EQ(Json::parse(compare({large, small, "--json"}).out)["files"][1]["rows"][0]["verdict"], nullptr);
  for (const auto& [first, second] : {std::pair(large, small), std::pair(small, large)}) {
    const ProgramResult result = compare({first, first, second, "--fail-slower", "5"});
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_TRUE(mentions(result.err, "the same --model"));
  }
}

TEST_F(CompareCommand, PrintsThePromisedKeys) {
  const std::string old = made_up("old.json", {"a", "b"}, 1000),
                    slow = made_up("caf\xe9.json", {"a"}, 2000, R"("gpu": "Card")");
  const ProgramResult result = compare({old, slow, "--json", "--fail-slower", "50"});
  EXPECT_EQ(result.exit_code, 1);
  Json report = parse_json(result.out, "the output");
  EXPECT_EQ(report["files"][0]["baseline"], nullptr);
  EXPECT_EQ(report["files"][1], Json::parse(fmt::format(R"({{
      "file": "{}", "gpu": "Card", "emulated": null, "model": null, "baseline": "{}", "regressed": true,
      "rows": [
        {{"name": "a", "seconds": 2, "baseline_seconds": 1, "ratio": 2, "verdict": "slower"}},
        {{"name": "b", "seconds": null, "baseline_seconds": 1, "ratio": null, "verdict": null}}]}})",
                                                        sandbox.path("caf\uFFFD.json"), old)));
  EXPECT_EQ(report["notes"].size(), 2);
  report["files"] = report["notes"] = nullptr;
  EXPECT_EQ(report.dump(), R"({"format_version":1,"margin":0.5,"regressed":true,"files":null,"notes":null})");
}

TEST_F(CompareCommand, SumsTheTimesOfAnOperationsParts) {
  const std::vector<std::string> names{"operation/attention_in:q4_k:4096/128",
                                       "operation/attention_in:q6_k:1024/128", "operation/mlp_up:q4_k/128",
                                       "operation/head/1"};
  const std::string file = made_up("quantised.json", names, 1, "", "tiles");
  const std::vector<std::string> written = reports({file});
  const std::string& page = written.back();
  for (const char* part : {"title=\"attention_in: 2.00 ms\"", "title=\"mlp_up: 1.00 ms\"",
                           "title=\"head: 1.00 ms\"", "<th>attention_in:q6_k:1024</th>"}) {
    EXPECT_TRUE(mentions(page, part));
  }
  const Json rows = Json::parse(compare({file, "--json"}).out).at("files").at(0).at("rows");
  for (std::size_t i = 0; i < names.size(); ++i) {
    EXPECT_TRUE(mentions(written.front(), names[i]));
    EXPECT_EQ(rows.at(i).at("name"), names[i]);
  }
}

TEST_F(CompareCommand, AddsToALogThatIsItsStandardOutput) {
  const std::string program = std::filesystem::read_symlink("/proc/self/exe").replace_filename("deltatune");
  for (const char* script : {R"("$0" compare "$1" --markdown /dev/stdout >>"$2")",
                             R"("$0" compare "$1" --markdown "$2" >>"$2")"}) {
    EXPECT_EQ(sandbox.run({"/bin/sh", "-c", script, program, made_up_card, sandbox.write("log", "earlier\n")})
                  .exit_code,
              0);
    EXPECT_TRUE(sandbox.read("log").starts_with("earlier\nRun ")) << sandbox.read("log");
    EXPECT_TRUE(mentions(sandbox.read("log"), "\n## Benchmarks"));
  }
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

TEST_F(CompareCommand, NeverHoldsARealRunToAnEmulatedOne) {
  const std::string real = made_up("real.json", {"a"}, 1, R"("gpu": "Card")"),
                    emulated = made_up("good/old.json", {"a"}, 9, R"("gpu": "Card", "emulated": "sm_70")");
  EXPECT_EQ(Json::parse(compare({emulated, "--json"}).out)["files"][0]["emulated"], "sm_70");
  EXPECT_TRUE(mentions(compare({real, "--baseline", sandbox.path("good")}).out, "No baseline for Card"));
  for (const auto& [first, second] : {std::pair(real, emulated), std::pair(emulated, real)}) {
    const ProgramResult result = compare({first, second, "--fail-slower", "5"});
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_TRUE(mentions(result.err, "the same --arch"));
  }
  EXPECT_EQ(compare({emulated, emulated, "--fail-slower", "5"}).exit_code, 0);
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
  EXPECT_EQ(compare({"--html", made_up("C.JSON", {"a"}, 1), b}).exit_code, 2);
  EXPECT_EQ(compare({a, "--html", sandbox.path("r"), "--markdown", sandbox.path("r")}).exit_code, 2);
  EXPECT_EQ(compare({a, "--fail-slower", "5"}).exit_code, 2);
  EXPECT_EQ(compare({a, sandbox.path("absent.json")}).exit_code, 2);
  for (const char* percent : {"-1", "nan", "five", "2,5", ""}) {
    EXPECT_EQ(compare({a, b, "--fail-slower", percent}).exit_code, 2) << percent;
  }
  EXPECT_EQ(sandbox.read("a.json"), before);
}

}  // namespace
}  // namespace deltatune
