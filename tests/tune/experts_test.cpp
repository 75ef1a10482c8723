#include "tests/simulator/device.hpp"
#include "tests/tune/tuning.hpp"
#include "tuner/model/device_harness.hpp"

namespace deltatune {
namespace {

class TuningExperts : public Tuning {};

TEST_F(TuningExperts, SlowVerifiesEveryCandidateAndWritesAValidProfile) {
  constexpr const char* model = DELTATUNE_TEST_DATA "/tiny-moe";
  options.shape = read_shape(model);
  options.keys = tuning_keys(options.shape, {8});
  std::erase_if(options.keys, [](const Key& key) {
    return record_of(key.operation).place != OperationRecord::Place::expert_layers;
  });
  const TuneResult result =
      tune([&](const Warn&) { return std::make_unique<DeviceHarness>(open_simulator(80), model); }, options);

  const Profile profile = read_profile(result.file).profile;
  ASSERT_NE(profile.find(options.shape), nullptr);
  ASSERT_EQ(profile.find(options.shape)->entries.size(), 2) << progress << warnings;
  for (const auto& [key, entry] : profile.find(options.shape)->entries) {
    EXPECT_GT(entry.measured, 1) << label_of(key);
    EXPECT_TRUE(entry.rejected.empty()) << progress;
    EXPECT_TRUE(entry.confirmed) << warnings;
  }
  const ProgramResult check = sandbox.run({"deltatune", "profile", "check", result.file});
  EXPECT_TRUE(mentions(check.out, " 0 stale, 0 invalid")) << check.out << check.err;
}

}  // namespace
}  // namespace deltatune
