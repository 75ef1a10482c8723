#include <gmock/gmock.h>

#include "runtime/engine/engine.hpp"
#include "runtime/jit/compiler.hpp"
#include "runtime/ops/catalog.hpp"
#include "runtime/profile/store.hpp"
#include "runtime/support/json.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/harness/variable.hpp"

namespace deltatune {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr const char* tiny_model = DELTATUNE_TEST_DATA "/tiny-model";

class BuildCommand : public testing::Test {
 protected:
  ProgramResult build(const std::string& arch, const std::vector<std::string>& more = {},
                      std::vector<std::string> environment = {}) {
    std::vector<std::string> command{"deltatune", "build", "--arch",  arch,
                                     "--out",     bundle,  "--model", tiny_model};
    command.insert(command.end(), more.begin(), more.end());
    environment.emplace_back("XDG_CACHE_HOME=" DELTATUNE_TEST_CACHE);
    return sandbox.run(command, environment);
  }

  /// Writes a profile with a choice that launches a kernel which no default does, and gives that kernel.
  KernelSpec write_profile(const std::string& file) {
    const std::vector<KernelSpec> defaults = kernels_needed(Plan(shape, target));
    for (const Key& key : tuning_keys(shape)) {
      for (const Choice& choice : candidates({shape, target, key})) {
        for (const KernelSpec& kernel : kernels_of({shape, target, key}, choice)) {
          if (std::count(defaults.begin(), defaults.end(), kernel) > 0) continue;
          const Card card = card_of({"Example", target.sm, target});
          save_profile(file, {.card = card, .models = {{shape, {{key, {choice}}}}}});
          return kernel;
        }
      }
    }
    throw std::logic_error("every candidate has the default's kernels");
  }

  Sandbox sandbox;
  std::string bundle = sandbox.path("my bundle");
  std::string no_nvrtc = "DELTATUNE_NVRTC=" + sandbox.path("absent.so");
  ModelShape shape = read_shape(tiny_model);
  Target target = target_for(75);
};

TEST_F(BuildCommand, MakesABundleWithAllThatThePlanNeeds) {
  const ProgramResult result = build("7.5", {"--json", "--profile", "none"});
  ASSERT_EQ(result.exit_code, 0) << result.err;
  {
    const ScopedVariable hidden("DELTATUNE_NVRTC", sandbox.path("absent.so"));
    Compiler compiler({.architecture = {75}, .cache = {}, .bundle = bundle});
    std::vector<Json> expected;
    for (const KernelSpec& kernel : kernels_needed(Plan(shape, target))) {
      const Binary binary = compiler.binary(kernel);
      EXPECT_GT(binary.registers(), 0);
      expected.push_back({{"arch", "sm_75"},
                          {"kernel", kernel.label()},
                          {"registers", binary.registers()},
                          {"shared_bytes", kernel.shared_bytes},
                          {"spill_bytes", binary.spill_bytes()}});
    }
    EXPECT_EQ(parse_json(result.out, "output"), Json(expected));
  }

  const std::string profile = sandbox.path("data/deltatune/example.json");
  const std::string tuned = write_profile(profile).label();
  EXPECT_THAT(build("sm_75", {"--profile", "none"}).out,
              AllOf(HasSubstr("spill bytes"), testing::Not(HasSubstr(tuned))));
  EXPECT_THAT(build("SM_75", {"--profile", profile}).out, HasSubstr(tuned));
  EXPECT_THAT(build("75,75").out, HasSubstr(tuned));
}

// The fake card runs no kernel, so only the way to the launches is checked here.
TEST_F(BuildCommand, ItsBundleTakesARunToTheCardWithoutNvrtcSlow) {
  ASSERT_EQ(build("sm_90").exit_code, 0);
  const std::vector<std::string> environment{no_nvrtc, "LD_LIBRARY_PATH=" DELTATUNE_FAKE_DRIVER};
  std::vector<std::string> command{"deltatune", "run",        "--model", tiny_model, "--ids",
                                   "1,2,3",     "--generate", "0",       "--json"};
  EXPECT_EQ(sandbox.run(command, environment).exit_code, 3);
  command.insert(command.end(), {"--bundle", bundle});
  const ProgramResult result = sandbox.run(command, environment);
  ASSERT_EQ(result.exit_code, 0) << result.err;
  EXPECT_EQ(parse_json(result.out, "output").at("kernels_compiled"), 0);
}

TEST_F(BuildCommand, RefusesBeforeItWritesAnything) {
  const auto expect_refusal = [&](const ProgramResult& result, int exit_code, const char* message) {
    EXPECT_EQ(result.exit_code, exit_code);
    EXPECT_THAT(result.err, HasSubstr(message));
    EXPECT_EQ(result.out, "");
    EXPECT_FALSE(std::filesystem::exists(bundle));
  };
  expect_refusal(build("sm_86,sm_77"), 2, "sm_77");
  expect_refusal(build("sm_61", {}, {no_nvrtc}), 3, "cuda-nvrtc=12.9");
  expect_refusal(build("all", {}, {no_nvrtc}), 3, "absent.so");
  write_profile(sandbox.path("turing.json"));
  expect_refusal(build("sm_86", {"--profile", sandbox.path("turing.json")}), 2, "Example (sm_75)");
  bundle = sandbox.write("file", "") + "/bundle";
  expect_refusal(build("sm_86"), 2, "cannot write");
}

TEST(DevicesCommand, ListsTheCardsAndWhatTheyLack) {
  Sandbox sandbox;
  const std::string driver = "LD_LIBRARY_PATH=" DELTATUNE_FAKE_DRIVER;
  EXPECT_THAT(sandbox.run({"deltatune", "devices"}, {driver}).out,
              testing::ContainsRegex("0 +Fake card +sm_90 +sm_90 +7 +1.0 GiB +13.0 +1[23]"));

  const ProgramResult result =
      sandbox.run({"deltatune", "devices", "--json"}, {driver, "DELTATUNE_NVRTC=absent.so"});
  EXPECT_EQ(parse_json(result.out, "output"),
            Json::parse(R"([{"index": 0, "name": "Fake card", "sm": 90, "arch": "sm_90",
      "multiprocessors": 7, "memory_bytes": 1073741824, "driver": "13.0", "nvrtc": null}])"));
  EXPECT_THAT(result.err, AllOf(HasSubstr("GPU 0"), HasSubstr("install NVRTC")));
}

TEST(DevicesCommand, SaysWhyThereAreNone) {
  const ProgramResult result = Sandbox().run({"deltatune", "devices", "--json"}, {"CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(result.out, "[]\n");
  EXPECT_THAT(result.err, HasSubstr("no GPU can be used"));
}

}  // namespace
}  // namespace deltatune
