#include <map>

#include "runtime/support/json.hpp"
#include "tests/custom/kernels.hpp"

namespace deltatune::custom {
namespace {

using Rejections = std::map<std::string, std::string>;

Rejections rejections_in(const TuneResult& result) {
  Rejections all;
  for (const Measurement& each : result.measurements) {
    if (!each.rejection.empty()) all[std::get<std::string>(each.config.at("VICE"))] = each.rejection;
  }
  return all;
}

TEST_F(GpuOwnKernel, IsTunedToTheEndPastPlantedCandidatesAndNoneOfThemWins) {
  kernel.knobs[1].values = {"none",      "wrong", "past_the_end", "before_the_start",
                            "unwritten", "crash", "hang"};
  kernel.is_valid = [](const Config& knobs) {
    return knobs["BLOCK"] == 256 || knobs.at("VICE") == Value("none");
  };
  options.deadline = std::chrono::seconds(2);
  const TuneResult result = run();

  EXPECT_EQ(result.measurements.size(), 8);
  EXPECT_EQ(rejections_in(result), (Rejections{{"wrong", "wrong"},
                                               {"past_the_end", "out_of_bounds"},
                                               {"before_the_start", "out_of_bounds"},
                                               {"unwritten", "not_finite"},
                                               {"crash", "crashed"},
                                               {"hang", "timed_out"}}));
  EXPECT_EQ(result.winner.at("VICE"), Value("none"));
  EXPECT_TRUE(!is_fake() || result.winner["BLOCK"] == 256);
  EXPECT_THAT(result.measurements,
              testing::Contains(
                  testing::Field(&Measurement::detail, HasSubstr("4 bytes past the end of argument 0"))));
  EXPECT_EQ(output_of(LoadedKernel(kernel)), answer);
}

TEST_F(GpuOwnKernel, GetsAsManySamplesAsAskedForEachOfOneLaunch) {
  options.samples = 20;
  const TuneResult result = run();
  for (const Measurement& each : result.measurements) {
    EXPECT_EQ(each.ms.size(), 20);
    if (is_fake() && each.config.values == result.winner.values) {
      EXPECT_THAT(each.ms, testing::Each(testing::DoubleNear(result.ms, 0.01 * result.ms)));
    }
  }
}

TEST_F(GpuOwnKernel, IsTunedWhereTheCacheKeepsNothing) {
  const ScopedVariable no_room{"DELTATUNE_CACHE_MIB", "0"};
  const TuneResult result = run();
  EXPECT_EQ(result.measurements.size(), 2);
  EXPECT_EQ(rejections_in(result), Rejections());
}

TEST_F(GpuOwnKernel, MustRepeatItsBitsUnlessThatIsWaived) {
  kernel.knobs = {{"BLOCK", {256}}, {"VICE", {"racy"}}};
  EXPECT_THAT(refusal(), HasSubstr("1 of them as not_repeatable"));
  workload.repeatable = false;
  EXPECT_EQ(run().winner.at("VICE"), Value("racy"));
}

TEST_F(GpuOwnKernel, IsHeldToTheDefaultsOutputWhereThereIsNoAnswer) {
  workload.arguments[0].answer.clear();
  kernel.knobs = {{"BLOCK", {256}}, {"VICE", {"none", "wrong"}}};
  EXPECT_EQ(rejections_in(run()), (Rejections{{"wrong", "wrong"}}));
  EXPECT_THAT(warnings, HasSubstr("differing from the default's output"));

  kernel.knobs[1].values = {"unwritten", "none", "wrong"};
  EXPECT_EQ(run().winner.at("VICE"), Value("none"));
  EXPECT_THAT(warnings, HasSubstr("held to the output with BLOCK=256 VICE=none"));
}

TEST_F(GpuOwnKernel, IsHeldToAReferenceKernelWithinATolerance) {
  workload.arguments[0].answer.clear();
  workload.reference = {.name = "plain",
                        .source =
                            "__global__ void plain(float* out, const float* in, int) {\n  out[blockIdx.x] = "
                            "2 * in[blockIdx.x];\n}",
                        .launch = [](const Config&) { return Launch{{count}}; }};
  kernel.knobs = {{"BLOCK", {256}}, {"VICE", {"wrong", "none"}}};
  const TuneResult result = run();
  EXPECT_EQ(rejections_in(result), (Rejections{{"wrong", "wrong"}}));
  EXPECT_FALSE(result.default_ms);

  workload.tolerance = {.absolute = 1};
  const TuneResult lenient = run();
  EXPECT_EQ(lenient.measurements.size(), 2);
  EXPECT_EQ(rejections_in(lenient), Rejections());

  workload.reference->source = "__global__ void plain(float* out, const float*, int) { *out = 0; }";
  EXPECT_THAT(refusal(), HasSubstr("the reference plain gives no answer: value 1 of argument 0"));
}

TEST_F(GpuOwnKernel, GetsOneMessageForEachMistakeInItsDescription) {
  workload.arguments.pop_back();
  EXPECT_EQ(refusal(), "kernel doubling takes 3 arguments, and was given 2");
  workload.arguments.push_back(Argument::scalar(1.F));
  EXPECT_THAT(refusal(), HasSubstr("takes an integer of 4 bytes as argument 2"));
  workload.arguments.back() = Argument::scalar(count);

  workload.arguments[0] = Argument::output(count, input);
  EXPECT_THAT(refusal(), AllOf(HasSubstr("all 2 candidates of doubling that were tried give a wrong answer"),
                               HasSubstr("value 1 of argument 0 is 2")));
  workload.arguments[0] = Argument::output(count, answer);
  EXPECT_EQ(rejections_in(run()), Rejections()) << "the journal must not keep what the wrong answer caused";

  kernel.source = "__global__ void doubling() {\n  first_mistake();\n}";
  EXPECT_THAT(refusal(), AllOf(HasSubstr("doubling does not compile"), HasSubstr("first_mistake")));
}

TEST_F(GpuOwnKernel, ResumesAfterBeingStoppedAndThenIsUpToDate) {
  kernel.knobs[0].values = {32, 64, 128};
  std::vector<std::vector<double>> before;
  options.on_measured = [&](const Measurement& each) {
    before.push_back(each.ms);
    if (before.size() == 2) throw std::logic_error("stop");
  };
  EXPECT_THROW(run(), std::logic_error);

  std::string progress;
  options.on_measured = nullptr;
  options.on_progress = [&](const std::string& line) { progress += line; };
  const TuneResult result = run();
  EXPECT_THAT(progress, HasSubstr("Resuming with 2 results"));
  EXPECT_EQ(result.measurements.at(1).ms, before[1]);
  EXPECT_FALSE(std::filesystem::exists(result.profile.string() + ".journal"));

  EXPECT_TRUE(run().measurements.empty());
  options.again = true;
  EXPECT_EQ(run().measurements.size(), 3);
}

TEST_F(GpuOwnKernel, IsSearchedInAMillionCombinationsWithFewLaunchesWorkedOut) {
  for (const char* name : {"A", "B", "C"}) {
    Knob& knob = kernel.knobs.emplace_back(Knob{name});
    for (int value = 0; value < 80; ++value) knob.values.emplace_back(value);
  }
  int launches = 0;
  kernel.launch = [&, plain = kernel.launch](const Config& knobs) { return ++launches, plain(knobs); };
  options.evaluations = 12;
  const TuneResult result = run();
  EXPECT_EQ(result.candidates, 1'024'000);
  EXPECT_EQ(result.measurements.size(), 12);
  EXPECT_LT(launches, 200);
}

TEST_F(GpuOwnKernel, LeavesItsEvidenceAndTimesThatCompareReads) {
  options.log = sandbox.path("log.json");
  options.html = sandbox.path("search.html");
  options.times = sandbox.path("times.json");
  const TuneResult result = run();
  EXPECT_EQ(read_json(options.log).at("results").at(1).at("configuration").at("BLOCK"), 256);
  EXPECT_THAT(sandbox.read("search.html"), HasSubstr("doubling/1000"));
  EXPECT_THAT(sandbox.run({"deltatune", "profile", "show", result.profile}).out,
              AllOf(HasSubstr("2 of 2 tried"), HasSubstr("runner-up")));

  kernel.size = {count, 2};
  run();
  const ProgramResult report = sandbox.run({"deltatune", "compare", options.times});
  EXPECT_EQ(report.exit_code, 0) << report.err;
  EXPECT_THAT(report.out, AllOf(HasSubstr(card.name), HasSubstr("kernel/doubling/1000/default"),
                                HasSubstr("kernel/doubling/1000x2")));

  options.times = sandbox.write("other.json", R"({"context": {"gpu": "Another card"}, "benchmarks": []})");
  EXPECT_THAT(refusal(), HasSubstr("does not hold times from"));
}

TEST_F(GpuOwnKernel, KeepsAWinnerForEnergyApartOrSaysThatTheCardHasNoCounter) {
  options.objective = Objective::energy;
  kernel.knobs[0].values = {256};
  const std::string failure = failure_of(ErrorKind::unavailable, [&] { run(); });
  if (failure != "no error") {
    EXPECT_THAT(failure, HasSubstr("no energy counter"));
    return;
  }
  EXPECT_TRUE(LoadedKernel(kernel, {.objective = Objective::energy}).is_tuned());
  EXPECT_FALSE(LoadedKernel(kernel).is_tuned());
}

TEST_F(OwnKernel, IsRefusedBeforeAnyCardIsOpened) {
  kernel.is_valid = [](const Config&) { return false; };
  EXPECT_EQ(refusal(), "the space is empty: none of the 2 combinations of the knobs of doubling is valid");
  kernel.is_valid = [](const Config& knobs) { return knobs["BLOK"] > 0; };
  EXPECT_THAT(refusal(), HasSubstr("there is no knob BLOK"));
  kernel.is_valid = nullptr;

  const std::vector<std::pair<Knob, std::string>> cases{{{"A", {}}, "the space is empty"},
                                                        {{"A", {1, 1}}, "the value 1 twice"},
                                                        {{"2A", {1}}, "cannot be a knob's name"},
                                                        {{"BLOCK", {1}}, "two knobs named BLOCK"}};
  for (const auto& [knob, message] : cases) {
    kernel.knobs.push_back(knob);
    EXPECT_THAT(refusal(), HasSubstr(message));
    kernel.knobs.pop_back();
  }

  for (const std::string text :
       {"my notes", R"({"format_version": 1, "card": {}})", R"({"format_version": 2})"}) {
    options.profile = sandbox.write("taken.json", text);
    EXPECT_THAT(refusal(), HasSubstr("taken.json"));
    EXPECT_EQ(sandbox.read("taken.json"), text);
  }
  workload.arguments[0] = Argument::output(count + 1, answer);
  EXPECT_EQ(refusal(), "the answer for argument 0 has 1000 values, and the argument 1001");
}

}  // namespace
}  // namespace deltatune::custom
