#include <random>
#include <thread>

#include "runtime/support/files.hpp"
#include "tests/harness/failure.hpp"
#include "tests/harness/variable.hpp"
#include "tests/tune/tuning.hpp"
#include "tuner/worker/journal.hpp"

namespace deltatune {
namespace {

TEST_F(Tuning, MeasuresAgainOnlyWhereAKernelChanged) {
  options.keys = {deltanet_key, mlp_up_key};
  run();
  const std::string before = sandbox.read("profile.json");
  sandbox.write("log", "");
  EXPECT_EQ(run().up_to_date, 2);
  EXPECT_EQ(timings_of(""), 0);
  EXPECT_EQ(sandbox.read("profile.json"), before);

  script.plants[Operation::deltanet][0] = {.variant = "default", .ms = 0.5, .source_hash = "second"};
  EXPECT_EQ(tuned().source_hash, "second");
  EXPECT_EQ(timings_of("mlp_up"), 0);
  EXPECT_EQ(saved().entries.at(mlp_up_key).choice.variant, "quick");
}

TEST_F(Tuning, MeasuresOnlyWhatIsNamedAndAgainIfAsked) {
  options.keys = {deltanet_key, mlp_up_key};
  options.only = {"mlp_up"};
  EXPECT_EQ(run().measured, 1);
  EXPECT_EQ(timings_of("deltanet"), 0);
  options.only = {"deltanet"};
  run();

  script.plants[Operation::deltanet][1].ms = 0.5;
  EXPECT_EQ(run().up_to_date, 1);
  sandbox.write("log", "");
  options.again = true;
  EXPECT_EQ(tuned().ms, 0.5);
  EXPECT_EQ(timings_of("mlp_up"), 0);
  EXPECT_EQ(saved().passes.at({128, 0}).ms, 2.0) << "the model runs with the other winner";
  EXPECT_FALSE(has_journal());
}

TEST_F(Tuning, OneOperationLeavesAStoppedTunesJournal) {
  sandbox.write("profile.json.journal",
                read_file(DELTATUNE_TEST_DATA "/journals/version-1-stopped.journal", 1 << 20));
  options.keys = {deltanet_key, mlp_up_key};
  options.only = {"mlp_up"};
  run();
  options.only.clear();
  EXPECT_EQ(run().measured, 1);
  EXPECT_EQ(timings_of("deltanet"), 0);
  EXPECT_FALSE(has_journal());
}

TEST_F(Tuning, KeepsOtherLengthsAndOtherModels) {
  run();
  options.keys = {{Operation::deltanet, 512}};
  run();
  options.shape = released_shape("4B").value();
  run();
  const Profile profile = read_profile(options.out).profile;
  ASSERT_EQ(profile.models.size(), 2);
  EXPECT_EQ(profile.models[0].entries.size(), 2);
  EXPECT_EQ(profile.models[1].entries.size(), 1);
}

TEST_F(Tuning, SurvivesBeingKilledAtRandomMoments) {
  options.keys = {deltanet_key, mlp_up_key, {Operation::deltanet, 512}, {Operation::mlp_up, 512}};
  run();
  const int timings_of_one_tune = timings_of("");
  script.time_to_check = std::chrono::milliseconds(2);
  std::mt19937 random(1);
  for (const std::string version : {"second", "third"}) {
    const std::string earlier = sandbox.read("profile.json");
    sandbox.write("log", "");
    for (auto& [operation, plants] : script.plants) plants[1].source_hash = version;
    int kills = 0;
    for (; sandbox.read("profile.json") == earlier; ++kills) {
      ASSERT_LT(kills, 500) << "no progress";
      const Process tuner([&](Channel&) { run(); });
      std::this_thread::sleep_for(std::chrono::milliseconds(random() % (60 + 4 * kills)));
    }
    for (const Key& key : options.keys) EXPECT_EQ(saved().entries.at(key).source_hash, version);
    EXPECT_GT(kills, 1);
    EXPECT_LE(timings_of(""), timings_of_one_tune + 2 * kills) << "a kill costs one trial at most";
    EXPECT_EQ(run().up_to_date, 4);
    EXPECT_FALSE(has_journal());
  }
}

TEST_F(Tuning, ReplaysAJournalThatAnEarlierReleaseLeft) {
  sandbox.write("profile.json.journal",
                read_file(DELTATUNE_TEST_DATA "/journals/version-1-stopped.journal", 1 << 20));
  script.plants[Operation::deltanet][1].vice = InjectedFault::wrong;  // Only a new trial would see it.
  script.plants[Operation::deltanet][1].ms_in_model = 0.5;
  EXPECT_EQ(tuned().choice.variant, "quick");
  EXPECT_EQ(saved().passes.at({128, 0}).ms, 2.8);
  EXPECT_EQ(timings_of(""), 0);
}

TEST_F(Tuning, EightProcessesShareOneProfile) {
  std::vector<std::unique_ptr<Process>> tuners;
  for (int i = 0; i < 8; ++i) {
    options.keys = {deltanet_key, {Operation::mlp_up, 1 << i}};
    tuners.push_back(std::make_unique<Process>([&](Channel& channel) {
      run();
      channel.send("done");
    }));
  }
  for (const auto& tuner : tuners) {
    EXPECT_EQ(tuner->channel().receive(Clock::now() + std::chrono::minutes(1)), "done");
  }
  EXPECT_EQ(saved().entries.size(), 9);
  EXPECT_FALSE(has_journal());
}

TEST_F(Tuning, RefusesAnotherCardsProfileANewerOneAndAnyOtherFile) {
  run();
  script.device.name = "Other Card";
  for (const std::string& text :
       {sandbox.read("profile.json"), std::string(R"({"format_version": 2})"), std::string("my notes")}) {
    sandbox.write("profile.json", text);
    EXPECT_TRUE(mentions(failure_of(ErrorKind::bad_input, [&] { run(); }), "profile.json"));
    EXPECT_EQ(sandbox.read("profile.json"), text);
    EXPECT_FALSE(has_journal());
  }
}

TEST_F(Tuning, SetsABrokenProfileInTheUsersFolderAside) {
  const ScopedVariable home("XDG_DATA_HOME", sandbox.path("data"));
  options.out.clear();
  write_atomically(sandbox.path("data/deltatune/fake-card-sm80.json"), "{\"format_ver");
  EXPECT_EQ(read_profile(run().file).profile.models.size(), 1);
  EXPECT_EQ(sandbox.read("data/deltatune/fake-card-sm80.json.broken"), "{\"format_ver");
}

TEST_F(Tuning, PassesOnWhyACardCannotBeOpened) {
  const OpenHarness no_card = [](const Warn&) -> std::unique_ptr<Harness> { throw unavailable("no driver"); };
  EXPECT_EQ(failure_of(ErrorKind::unavailable, [&] { tune(no_card, options); }), "no driver");
}

TEST(TuneCommand, SaysWhatIsWrongWithItsArgumentsOrTheMachine) {
  Sandbox sandbox;
  const std::vector<std::tuple<std::string, std::string, ErrorKind, std::string>> cases{
      {"--budget", "0", ErrorKind::bad_input, "--budget 0"},
      {"--budget", "nan", ErrorKind::bad_input, "--budget nan"},
      {"--tokens", "300000", ErrorKind::bad_input, "262144"},
      {"--only", "mlp_sideways", ErrorKind::bad_input, "deltanet:x64"},
      {"--objective", "speed", ErrorKind::bad_input, "time or energy"},
      {"--log", "/", ErrorKind::bad_input, "folder"},
      {"--model", "3B", ErrorKind::bad_input, "3B"},
      {"--device", "0", ErrorKind::unavailable, "GPU"},
      {"--device", "all", ErrorKind::unavailable, "GPU"}};
  for (const auto& [option, value, kind, part] : cases) {
    const ProgramResult result = sandbox.run({"tune", option, value}, {"CUDA_VISIBLE_DEVICES="});
    EXPECT_EQ(result.exit_code, static_cast<int>(kind)) << option << ' ' << value;
    EXPECT_TRUE(mentions(result.err, part)) << result.err;
  }
  EXPECT_FALSE(std::filesystem::exists(sandbox.path("data/deltatune")));
}

TEST(Journal, ReadsVersionOneAndWritesOnAfterATornLine) {
  Sandbox sandbox;
  const std::string fixture = read_file(DELTATUNE_TEST_DATA "/journals/version-1.journal", 1 << 20);
  const std::string file = sandbox.write("journal", fixture + R"({"id":"torn","repo)");
  Journal(file, {}).record("later", "new", {.samples = {{0.1}}});

  Journal journal(file, {});
  EXPECT_EQ(journal.size(), 3);
  EXPECT_EQ(journal.find("5d1c0e6a7b3f9284")->samples, (std::vector<Samples>{{0.125, 0.25}}));
  EXPECT_EQ(journal.find("c47e90b12a6d35f8")->fault, Fault::timed_out);
  journal.close({"later"});
  EXPECT_EQ(sandbox.read("journal"), fixture);
}

TEST(Journal, LeavesANewerOneAlone) {
  Sandbox sandbox;
  const std::string file = sandbox.write("journal", "{\"format_version\":2}\n");
  EXPECT_TRUE(
      mentions(failure_of(ErrorKind::bad_input, [&] { const Journal journal(file, {}); }), "upgrade"));
  EXPECT_EQ(sandbox.read("journal"), "{\"format_version\":2}\n");
}

}  // namespace
}  // namespace deltatune
