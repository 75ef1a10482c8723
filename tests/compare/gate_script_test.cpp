#include <fmt/core.h>
#include <gmock/gmock.h>

#include <map>

#include "runtime/support/files.hpp"
#include "runtime/support/json.hpp"
#include "tests/harness/sandbox.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

struct RunnerResult {
  std::string file;
  std::map<std::string, double> milliseconds;  ///< 0 is a row that failed.
  Json context = {{"gpu", "Made-up card"}, {"model", "0.8B"}};
};

class GateScript : public testing::Test {
 protected:
  /// One commit on main: only the baselines stay from one call to the next.
  int gate(const std::vector<RunnerResult>& results, const std::vector<std::string>& options = {}) {
    fs::remove_all(sandbox.path("results"));
    for (const RunnerResult& result : results) write(result);
    std::vector<std::string> command{fs::weakly_canonical(DELTATUNE_TEST_DATA "/../../ci/gate"), "--prebuilt",
                                     fs::read_symlink("/proc/self/exe").parent_path().parent_path()};
    command.insert(command.end(), options.begin(), options.end());
    for (const char* folder : {"results", "baselines", "reports"}) command.push_back(sandbox.path(folder));
    last = sandbox.run(command);
    return last.exit_code;
  }

  std::string write(const RunnerResult& result) {
    Json rows = Json::array();
    for (const auto& [name, time] : result.milliseconds) {
      for (const double jitter : {0.999, 1.0, 1.001})
        rows.push_back({{"name", name}, {"real_time", 1e6 * time * jitter}, {"error_occurred", time == 0}});
    }
    return sandbox.write("results/" + result.file + ".json",
                         Json{{"context", result.context}, {"benchmarks", rows}}.dump());
  }

  void start_from(const std::string& fixture) {
    fs::remove_all(sandbox.path("baselines"));
    fs::copy(DELTATUNE_TEST_DATA "/baselines/" + fixture, sandbox.path("baselines"));
  }

  /// The runners of the fixtures, with the first one's decode at `decode` milliseconds.
  static std::vector<RunnerResult> matrix(double decode) {
    return {{"sm_86/result",
             {{"prefill/128", 8}, {"decode/1024", decode}},
             {{"gpu", "Made-up old card"}, {"model", "0.8B"}}},
            {"sm_90/result", {{"prefill/128", 2}, {"decode/1024", 1}}},
            {"sm_90-b/result", {{"prefill/128", 2.5}, {"decode/1024", 1.25}}}};
  }

  Json verdicts() { return Json::parse(sandbox.read("reports/verdicts.json")); }

  Sandbox sandbox;
  ProgramResult last;
};

TEST_F(GateScript, CarriesOverAFolderOfSingleBaselines) {
  start_from("version-1");
  EXPECT_EQ(gate(matrix(5)), 1) << last.err;
  EXPECT_THAT(last.out, HasSubstr("decode/1024, +25.0% against its recent level of 4.00 ms"));
  EXPECT_EQ(gate(matrix(4)), 0) << last.out;
  const Json report = verdicts();
  for (const Json& file : report["files"]) EXPECT_NEAR(file["rows"][0]["ratio"].get<double>(), 1, 1e-9);
  for (const fs::path& file : files_in(DELTATUNE_TEST_DATA "/baselines/version-1"))
    EXPECT_EQ(sandbox.read("baselines/" + file.filename().string()), read_file(file, 1 << 20));
}

TEST_F(GateScript, ReadsFormatTwo) {
  start_from("version-2");
  EXPECT_EQ(gate(matrix(5.2)), 0) << last.out << last.err;
  const Json row = verdicts()["files"][0]["rows"][0];
  EXPECT_NEAR(row["baseline_seconds"].get<double>(), 5.1e-3, 1e-9);
  EXPECT_NEAR(row["anchor_seconds"].get<double>(), 5e-3, 1e-9);
  EXPECT_THAT(sandbox.read("reports/report.html"), HasSubstr("0123456789ab: 4.00 ms, new"));
}

TEST_F(GateScript, WhatIsGoneFailsUntilAccepted) {
  const RunnerResult both{"a/result", {{"x", 1}, {"y", 1}}}, one{"a/result", {{"x", 1}}},
      other{"b/result", {{"x", 1}}, {{"gpu", "Other"}}},
      own{"a/kernels", {{"k", 1}}, {{"gpu", "Made-up card"}}};
  ASSERT_EQ(gate({both, other, own}), 0) << last.err;
  for (const auto& fewer : std::vector<std::vector<RunnerResult>>{{one, other, own}, {one, own}, {one}}) {
    EXPECT_EQ(gate(fewer), 1);
    EXPECT_EQ(gate(fewer), 1);
    EXPECT_THAT(sandbox.read("reports/summary.md"), testing::ContainsRegex("1 gone|Gone: "));
    EXPECT_EQ(gate(fewer, {"--accept"}), 0);
    EXPECT_EQ(gate(fewer), 0) << last.out;
  }
  EXPECT_EQ(gate({{"a/result", {{"x", 0}}}}), 1);
  EXPECT_EQ(verdicts()["files"][0]["rows"][0]["verdict"], "failed");
}

TEST_F(GateScript, TwoRunnersOfOneCardKeepTheirOwnHistories) {
  const RunnerResult fast{"a/result", {{"x", 1}}}, slow{"b/result", {{"x", 1.3}}};
  EXPECT_EQ(gate({fast, slow}), 0);
  EXPECT_EQ(gate({fast, slow}), 0);
  EXPECT_EQ(gate({{"a/result", {{"x", 1.3}}}, slow}), 1);
  EXPECT_EQ(gate({{"renamed/result", {{"x", 1.3}}}, slow}), 1);
  EXPECT_EQ(gate({{"renamed/result", {{"x", 1}}}, slow}), 0) << last.out;
}

TEST_F(GateScript, EachModelHasItsOwnHistory) {
  const auto of_model = [](const char* model, double time) {
    return std::vector<RunnerResult>{{"a/result", {{"x", time}}, {{"gpu", "Card"}, {"model", model}}}};
  };
  EXPECT_EQ(gate(of_model("0.8B", 1)), 0);
  EXPECT_EQ(gate(of_model("4B", 5)), 0);
  EXPECT_EQ(verdicts()["files"][0]["baseline"], nullptr);
  EXPECT_EQ(gate(of_model("0.8b", 2)), 1);
}

TEST_F(GateScript, TwoModelsOfOneNameAreToldApart) {
  const auto of_shape = [](const char* shape, double time) {
    return std::vector<RunnerResult>{
        {"a/result", {{"x", time}}, {{"model", "model.gguf"}, {"shape", shape}}}};
  };
  EXPECT_EQ(gate(of_shape("", 1)), 0);
  EXPECT_EQ(gate(of_shape("small", 2)), 1) << "a history without a shape goes on";
  EXPECT_EQ(gate(of_shape("large", 5)), 0);
  EXPECT_EQ(gate(of_shape("small", 2)), 1);
}

TEST_F(GateScript, ARerunOnTheSameResultsConfirmsNothing) {
  const auto dated = [](const char* date, double time) {
    return std::vector<RunnerResult>{{"a/result", {{"x", time}}, {{"date", date}}}};
  };
  gate(dated("Monday", 1));
  for (int again = 0; again < 3; ++again) EXPECT_EQ(gate(dated("Tuesday", 0.8)), 0);
  EXPECT_EQ(gate(dated("Wednesday", 1)), 0);
  EXPECT_EQ(gate(dated("Thursday", 2)), 1);
  EXPECT_EQ(gate(dated("Thursday", 2)), 1);
  EXPECT_EQ(gate(dated("Thursday", 2), {"--accept"}), 0);
  EXPECT_EQ(gate(dated("Friday", 2)), 0);
}

TEST_F(GateScript, PlotsEachRowOfEachCard) {
  for (const char* commit : {"first", "<b>"}) {
    std::vector<RunnerResult> results = matrix(commit[0] == 'f' ? 4 : 6);
    for (RunnerResult& result : results) result.context["commit"] = commit;
    gate(results);
  }
  const std::string page = sandbox.read("reports/report.html");
  for (const char* time : {"8.00", "4.00", "2.00", "1.00", "2.50", "1.25"})
    EXPECT_THAT(page, HasSubstr(fmt::format("<title>first: {} ms, new</title>", time)));
  EXPECT_THAT(page, HasSubstr("<title>&lt;b&gt;: 6.00 ms, slower</title>"));
  EXPECT_THAT(page, Not(testing::ContainsRegex("[\" ,M-](nan|inf)[\" ,]")));
}

TEST_F(GateScript, ABrokenOrNewerHistoryIsRefusedAndKept) {
  const std::string sound = read_file(DELTATUNE_TEST_DATA "/baselines/version-2/history.json", 1 << 20);
  const auto with = [&](const char* pointer, const Json& value) {
    Json json = Json::parse(sound);
    json.at(Json::json_pointer(pointer)) = value;
    return json.dump();
  };
  for (const std::string& text :
       {sound.substr(0, 99), std::string("[]"), with("/format_version", 3),
        with("/cards/0/runs", Json::array()), with("/cards/0/rows/0/points", Json::array()),
        with("/cards/0/rows/0/points/0/0", 99), with("/cards/0/rows/0/points/0/1", 0),
        with("/cards/0/rows/0/anchor", "fast")}) {
    sandbox.write("baselines/history.json", text);
    EXPECT_EQ(gate(matrix(5), {"--accept"}), 2);
    EXPECT_THAT(last.err, HasSubstr("history.json"));
    EXPECT_EQ(sandbox.read("baselines/history.json"), text);
  }
}

TEST_F(GateScript, CompareChangesAHistoryOnlyWhenAsked) {
  const std::string slow = write({"a/result", {{"x", 2}}}), folder = sandbox.path("baselines");
  const auto compare = [&](std::vector<std::string> options) {
    options.insert(options.begin(), {"deltatune", "compare", slow, "--fail-slower", "5"});
    return sandbox.run(options).exit_code;
  };
  EXPECT_EQ(compare({"--history", folder}), 2) << "nothing was judged";
  gate({{"a/result", {{"x", 1}}}});
  write({"a/result", {{"x", 2}}});
  const std::string before = sandbox.read("baselines/history.json");
  EXPECT_EQ(compare({"--history", folder}), 1);
  EXPECT_EQ(compare({"--baseline", folder}), 2);
  EXPECT_EQ(compare({"--history", folder, "--record", slow}), 2);
  EXPECT_EQ(compare({"--history", folder, "--verdicts", folder + "/history.json"}), 2);
  EXPECT_EQ(compare({"--history", folder, "--record", "--verdicts", write({"b/result", {{"x", 1}}})}), 2);
  EXPECT_EQ(sandbox.read("baselines/history.json"), before);
}

}  // namespace
}  // namespace deltatune
