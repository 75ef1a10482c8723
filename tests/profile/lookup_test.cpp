#include "runtime/profile/lookup.hpp"

#include <gtest/gtest.h>

#include "runtime/ops/catalog.hpp"
#include "runtime/profile/store.hpp"
#include "runtime/profile/validity.hpp"
#include "runtime/support/files.hpp"
#include "tests/harness/failure.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/harness/variable.hpp"
#include "tuner/worker/process.hpp"

namespace deltatune {
namespace {

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

class Lookup : public testing::Test {
 protected:
  Lookup() {
    shape.mlp = 3072;  // No shipped profile has these dimensions.
    for (const Key& each : tuning_keys(shape, {128})) {
      if (each.operation == Operation::mlp_down) product = each;
      if (each.operation == Operation::deltanet) mixer = each;
    }
  }

  static DeviceInfo card(const std::string& name, int sm) {
    return {.name = name, .sm = sm, .target = target_for(sm), .cublas = "13.0.2"};
  }

  /// Of defaults, as a tune on that card might leave it.
  [[nodiscard]] Profile profile_of(const DeviceInfo& measured_on, const std::vector<Key>& keys) const {
    Profile profile{card_of(measured_on), {}, {{shape}}};
    for (const Key& key : keys) {
      const Problem problem{shape, measured_on.target, key};
      Entry& entry = profile.models[0].entries[key] = {default_choice(problem)};
      entry.source_hash = source_hash(problem, entry.choice);
      entry.release = this_release();
    }
    return profile;
  }

  static std::string keep(const Profile& profile) {
    save_profile(user_profile_path(profile.card), profile);
    return user_profile_path(profile.card).string();
  }

  FoundProfile find(const std::string& request = "") {
    warnings.clear();
    return find_profile(request, device, shape, [&](const std::string& text) { warnings += text; });
  }

  Sandbox sandbox;
  ScopedVariable home{"XDG_DATA_HOME", sandbox.path("data")};
  ModelShape shape = released_shape("0.8B").value();
  DeviceInfo device = card("Card A", 80);
  Key product, mixer;
  std::string warnings;
};

TEST_F(Lookup, RefusesToRunADefaultThatIsKnownToBeWrongOnThisCard) {
  Profile profile = profile_of(device, {mixer});
  Entry& entry = profile.models[0].entries.at(mixer);
  entry.decision = Entry::all_rejected;
  keep(profile);
  EXPECT_TRUE(has(failure_of(ErrorKind::unavailable, [&] { find(); }), "no candidate ran correctly"));
  EXPECT_TRUE(find("none").choices.empty());

  entry.source_hash = "of an earlier kernel";
  keep(profile);
  EXPECT_TRUE(find().choices.empty());
}

TEST_F(Lookup, LetsAStandInForARejectedDefaultServeItsWholeBucket) {
  Profile profile = profile_of(device, {product});
  Entry& entry = profile.models[0].entries.at(product) = {{"cublaslt", {}, "1.2.3"}, device.cublas};
  const auto algorithm_at_112 = [&] {
    keep(profile);
    return Plan(shape, device.target, find().choices).choose({product.operation, 112}).algorithm;
  };
  EXPECT_EQ(algorithm_at_112(), "");
  entry.decision = "default_rejected";
  EXPECT_EQ(algorithm_at_112(), "1.2.3");
}

TEST_F(Lookup, PrefersTheSameCardThenTheSameGenerationAndBorrowsFromNoOther) {
  keep(profile_of(card("Card A", 86), {mixer}));
  EXPECT_EQ(name_of(find().source), "none");
  EXPECT_EQ(name_of(find().match), "default");

  keep(profile_of(card("Another Card", 80), {mixer, product}));
  EXPECT_EQ(name_of(find().match), "same-sm");

  const std::string own = keep(profile_of(device, {mixer}));
  const FoundProfile found = find();
  EXPECT_EQ(name_of(found.source), "user");
  EXPECT_EQ(name_of(found.match), "exact");
  EXPECT_EQ(found.origin, own);
  EXPECT_EQ(found.choices.size(), 2) << "the other card fills the gap";
  EXPECT_EQ(warnings, "");

  EXPECT_EQ(name_of(find(own).source), "file");
  EXPECT_EQ(find(own).choices.size(), 1);
  EXPECT_TRUE(find("none").choices.empty());
}

TEST_F(Lookup, UsesEntriesForLengthsBetweenTheUsualBuckets) {
  const std::vector<Key> keys = tuning_keys(shape, {520});
  keep(profile_of(device, keys));
  EXPECT_EQ(find().choices.size(), keys.size());
}

TEST_F(Lookup, CheckRefusesDimensionsThatNoModelHas) {
  Profile profile = profile_of(device, tuning_keys(shape, {128}));
  profile.models[0].shape.kv_heads = 4096;
  const ProgramResult check = sandbox.run({"deltatune", "profile", "check", keep(profile)});
  EXPECT_EQ(check.exit_code, 2);
  EXPECT_TRUE(has(check.err, "whole groups"));
}

TEST_F(Lookup, AGivenProfileOfAnotherGenerationIsAWarning) {
  EXPECT_EQ(find(keep(profile_of(card("Card B", 86), {mixer}))).match, ProfileMatch::defaults);
  EXPECT_TRUE(has(warnings, "Card B (sm_86)"));
}

TEST_F(Lookup, OnlyDimensionsThatBearOnSpeedMustMatch) {
  keep(profile_of(device, {mixer}));
  shape.vocabulary = 1024;
  shape.layers.resize(8);
  shape.rope_theta = 1e4;
  EXPECT_EQ(find().match, ProfileMatch::exact);
  shape.value_heads *= 2;
  EXPECT_EQ(find().match, ProfileMatch::defaults);
}

TEST_F(Lookup, EmulatedResultsServeOnlyTheSameEmulation) {
  DeviceInfo emulating = device;
  emulating.target = target_for(75);
  emulating.emulated = true;
  const std::string file = keep(profile_of(emulating, {mixer}));
  for (const DeviceInfo& other : {card("Card A", 80), card("Card A", 75)}) {
    device = other;
    EXPECT_NE(file, user_profile_path(card_of(device)));
    EXPECT_TRUE(find().choices.empty());
    EXPECT_TRUE(find(file).choices.empty());
  }
  device = emulating;
  EXPECT_EQ(find().match, ProfileMatch::exact);
}

TEST_F(Lookup, AnAlgorithmHoldsOnlyForItsCardAndItsCublas) {
  Profile profile = profile_of(device, {product});
  profile.models[0].entries[product].choice.algorithm = "6.1f.2";
  profile.models[0].entries[product].cublas = device.cublas;
  keep(profile);
  EXPECT_EQ(find().choices.at(product).algorithm, "6.1f.2");
  device.cublas = "13.1.0";
  EXPECT_EQ(find().choices.at(product).algorithm, "");
  device = card("Card B", 80);
  EXPECT_EQ(find().choices.at(product).algorithm, "");
}

TEST_F(Lookup, AnEntryThatLacksAKnobGetsItsPreferredValue) {
  Profile profile = profile_of(device, {mixer});
  Choice& stored = profile.models[0].entries[mixer].choice;
  const Choice whole = stored;
  ASSERT_EQ(stored.knobs.erase("chunk"), 1);
  EXPECT_EQ(find(keep(profile)).choices.at(mixer), whole);
}

TEST_F(Lookup, AnEntryOutlivesAChangeToItsKernels) {
  Profile profile = profile_of(device, {mixer, product});
  profile.models[0].entries[mixer].source_hash = "0000000000000000";
  const std::string file = keep(profile);
  for (const std::string& request : {std::string(), file}) {
    EXPECT_EQ(find(request).choices.size(), 2);
    EXPECT_EQ(warnings, "");
  }
  const ProgramResult check = sandbox.run({"deltatune", "profile", "check", file});
  EXPECT_EQ(check.exit_code, 0);
  EXPECT_TRUE(has(check.out, "1 entries current, 1 stale, 0 invalid"));
  EXPECT_TRUE(has(check.out, "its kernels have changed since it was measured, but it is still used"));
}

TEST_F(Lookup, ABadValueIsAnErrorInAGivenFileAndAWarningInAFoundOne) {
  Profile profile = profile_of(device, {mixer, product});
  profile.models[0].entries[mixer].choice.knobs["no_such_knob"] = 1;
  const std::string file = keep(profile);
  EXPECT_EQ(find().choices.size(), 1);
  EXPECT_TRUE(has(warnings, file));
  EXPECT_TRUE(has(failure_of(ErrorKind::bad_input, [&] { find(file); }), "no_such_knob"));
  EXPECT_EQ(sandbox.run({"deltatune", "profile", "check"}).exit_code, 2);

  profile.models[0].entries[mixer].release = "0.0.1";  // Which may well have had such a knob.
  EXPECT_EQ(find(keep(profile)).choices.size(), 1);
}

TEST_F(Lookup, ABrokenFileIsAnErrorIfGivenAndAWarningIfFound) {
  keep(profile_of(device, {mixer}));
  const std::string file = sandbox.write("data/deltatune/broken.json", "{\"format_version\": 1,");
  EXPECT_EQ(find().match, ProfileMatch::exact);
  EXPECT_TRUE(has(warnings, file));
  EXPECT_TRUE(has(failure_of(ErrorKind::bad_input, [&] { find(file); }), file));
  EXPECT_TRUE(has(failure_of(ErrorKind::bad_input, [&] { find("missing.json"); }), "missing.json"));
}

TEST_F(Lookup, ProcessesThatSaveAtOnceAllKeepTheirEntries) {
  const std::vector<Key> keys = tuning_keys(shape, {128});
  std::vector<std::unique_ptr<Process>> writers;
  writers.reserve(keys.size());
  for (const Key& key : keys) {
    writers.push_back(
        std::make_unique<Process>([&](Channel& channel) { channel.send(keep(profile_of(device, {key}))); }));
  }
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (const auto& writer : writers) EXPECT_TRUE(writer->channel().receive(deadline));
  EXPECT_EQ(find().choices.size(), keys.size());
}

TEST(ShippedProfiles, AreRealValidAndFoundForTheirOwnCard) {
  const Sandbox sandbox;
  const ScopedVariable home("XDG_DATA_HOME", sandbox.path("data"));
  if (shipped_profiles().empty()) GTEST_SKIP() << "none are shipped";
  for (const auto& [origin, profile] : shipped_profiles()) {
    EXPECT_FALSE(profile.card.emulated) << origin;
    const DeviceInfo device{profile.card.name, profile.card.sm, target_of(profile.card).value()};
    for (const ModelProfile& model : profile.models) {
      const FoundProfile found =
          find_profile("", device, model.shape, [](const std::string& warning) { ADD_FAILURE() << warning; });
      EXPECT_EQ(found.source, ProfileSource::shipped) << origin;
      EXPECT_EQ(found.origin, origin);
      EXPECT_FALSE(shipped_choices(device.target, model.shape).empty()) << origin;
    }
  }
}

// An entry that no longer fits is stale if another release measured it, and an error if this one did.
TEST(ProfileCommand, CheckAcceptsWhatAReleasedTunerWrote) {
  Sandbox sandbox;
  const ProgramResult result =
      sandbox.run({"deltatune", "profile", "check", DELTATUNE_TEST_DATA "/profiles/release-0.1.0.json"});
  EXPECT_EQ(result.exit_code, 0) << "a change of variants or knobs needs a new version: " << result.err;
}

TEST(ProfileCommand, ShowExplainsEachChoiceAndCountsTheRejected) {
  Sandbox sandbox;
  const ProgramResult result =
      sandbox.run({"deltatune", "profile", "show", DELTATUNE_TEST_DATA "/profiles/version-1.json"});
  EXPECT_EQ(result.exit_code, 0) << result.err;
  for (const char* part : {"Example Card (sm_80)", "stale: mlp_down/128", "1.25x", "11/12",
                           "faster; 1 crashed, 2 wrong", "retired stages=3"}) {
    EXPECT_TRUE(has(result.out, part)) << part << " is not in\n" << result.out;
  }
}

}  // namespace
}  // namespace deltatune
