#include "runtime/support/files.hpp"
#include "tests/harness/failure.hpp"
#include "tests/harness/variable.hpp"
#include "tests/tune/tuning.hpp"

namespace deltatune {
namespace {

class EnergyTuning : public Tuning {
 protected:
  EnergyTuning() {
    script.plants[Operation::deltanet].push_back({.variant = "lean", .ms = 0.9, .watts = 50});
    options.objective = Objective::energy;
  }
};

TEST_F(EnergyTuning, GivesUpTimeForLessEnergy) {
  const Entry entry = tuned();
  EXPECT_EQ(entry.choice.variant, "lean");
  EXPECT_TRUE(entry.confirmed);
  EXPECT_EQ(entry.ms, 0.9);
  EXPECT_EQ(entry.load.watts, 50);
  EXPECT_EQ(entry.default_load.watts, 100);
  const std::string shown = sandbox.run({"deltatune", "profile", "show", options.out}).out;
  for (const char* part : {"tuned for energy", "45.00", "2.22x", "quick (+77.8%)"})
    EXPECT_TRUE(mentions(shown, part)) << shown;
}

TEST_F(EnergyTuning, NeedsACounter) {
  script.has_energy_counter = false;
  EXPECT_TRUE(mentions(failure_of(ErrorKind::unavailable, [&] { run(); }), "no energy counter"));
  EXPECT_FALSE(has_journal());
  options.objective = Objective::time;
  EXPECT_EQ(tuned().choice.variant, "quick");
}

TEST_F(EnergyTuning, SharesNoFileWithTime) {
  for (const auto& [first, second] :
       {std::pair(Objective::energy, Objective::time), std::pair(Objective::time, Objective::energy)}) {
    std::filesystem::remove(options.out);
    options.objective = first;
    run();
    const std::string before = sandbox.read("profile.json");
    options.objective = second;
    EXPECT_TRUE(mentions(failure_of(ErrorKind::bad_input, [&] { run(); }), "was tuned for"));
    EXPECT_EQ(sandbox.read("profile.json"), before);
  }
}

TEST_F(EnergyTuning, KeepsItsProfileWhereLookupDoesNotFindIt) {
  const ScopedVariable home("XDG_DATA_HOME", sandbox.path("data"));
  options.out.clear();
  EXPECT_EQ(read_profile(run().file).profile.objective, Objective::energy);
  EXPECT_TRUE(user_profile_files().empty());
}

TEST_F(EnergyTuning, ReplaysNoJournalOfATuneForTime) {
  script.plants[Operation::deltanet].pop_back();
  sandbox.write("profile.json.journal",
                read_file(DELTATUNE_TEST_DATA "/journals/version-1-stopped.journal", 1 << 20));
  script.plants[Operation::deltanet][1].vice = InjectedFault::wrong;  // The journal says that it is sound.
  EXPECT_EQ(tuned().choice.variant, "default");
  EXPECT_EQ(timings_of("deltanet/128 quick"), 0);
}

}  // namespace
}  // namespace deltatune
