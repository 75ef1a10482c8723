#include "runtime/support/json.hpp"
#include "tests/harness/failure.hpp"
#include "tests/tune/tuning.hpp"

namespace deltatune {
namespace {

class TuningEvidence : public Tuning {
 protected:
  TuningEvidence() {
    script.plants[Operation::deltanet] = {{"default", 1.0},
                                          {.variant = "tiled", .ms = 0.8, .knobs = {{"chunk", 32}}},
                                          {.variant = "tiled", .ms = 2, .knobs = {{"chunk", 128}}},
                                          {"<wrong>", 0.1, InjectedFault::wrong},
                                          {"racy", 0.1, InjectedFault::not_repeatable},
                                          {"error", 0.1, InjectedFault::fails_to_compile},
                                          {"crash", 0.1, InjectedFault::crashes}};
    options.log = sandbox.path("t4.json");
    options.html = sandbox.path("page.html");
  }
};

TEST_F(TuningEvidence, LogsEveryCandidateWithItsTimesOrItsFault) {
  run();
  const Json log = read_json(options.log);
  EXPECT_EQ(log.at("schema_version"), "1.0.0");
  std::map<std::string, Json> by_name;
  Counts invalidities;
  for (const Json& result : log.at("results")) {
    const Json& knobs = result.at("configuration");
    by_name[knobs.at("variant").get<std::string>() + std::to_string(knobs.value("chunk", 0))] = result;
    ++invalidities[result.at("invalidity")];
    EXPECT_EQ(result.at("correctness"), result.at("invalidity") == "correct" ? 1 : 0);
  }
  EXPECT_EQ(invalidities, (Counts{{"correct", 3}, {"correctness", 2}, {"compile", 1}, {"runtime", 1}}));
  EXPECT_EQ(by_name.at("tiled32").at("decision"), "faster");
  EXPECT_EQ(by_name.at("tiled128").at("times").at("runtimes").at(0), 2);
  EXPECT_EQ(by_name.at("tiled128").at("measurements").at(0).dump(),
            R"({"name":"time","value":2.0,"unit":"ms"})");
  EXPECT_EQ(by_name.at("racy0").at("rejection").at("reason"), "not_repeatable");
}

TEST_F(TuningEvidence, DrawsEachSearchOnAPageThatFetchesNothing) {
  run();
  const std::string page = sandbox.read("page.html");
  for (const char* part :
       {"deltanet/128", "tiled chunk=32: 800 µs at ", "tiled chunk=128: 40.0 % at 3", "chunk <small>",
        "2.50×", "Rejected &lt;wrong&gt; as wrong", "confirmed in the whole model"}) {
    EXPECT_TRUE(mentions(page, part)) << part;
  }
  for (const char* part : {"<script", "src=", "href=", "<wrong>"}) EXPECT_FALSE(mentions(page, part));
}

TEST_F(TuningEvidence, KeepsWhatABudgetCutShort) {
  script.plants[Operation::deltanet] = {{"default", 1.0}, {"endless", 0.1, InjectedFault::hangs}};
  options.budget_seconds = 2;
  run();
  EXPECT_EQ(read_json(options.log).at("results").size(), 1);
  EXPECT_TRUE(mentions(sandbox.read("page.html"), "cut short"));
}

TEST_F(TuningEvidence, ReplacesNeitherTheProfileNorAnEarlierLogForNothing) {
  run();
  const std::string log = sandbox.read("t4.json");
  run();
  EXPECT_EQ(sandbox.read("t4.json"), log);
  EXPECT_TRUE(mentions(warnings, "nothing was measured"));

  options.log = options.out;
  EXPECT_TRUE(mentions(failure_of(ErrorKind::bad_input, [&] { run(); }), "would overwrite"));
}

TEST_F(TuningEvidence, ProfileShowNamesTheRunnerUp) {
  run();
  EXPECT_TRUE(mentions(sandbox.run({"deltatune", "profile", "show", options.out}).out, "default (+25.0%)"));
}

}  // namespace
}  // namespace deltatune
