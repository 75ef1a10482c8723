#include <gmock/gmock.h>

#include "runtime/model/checkpoint.hpp"
#include "runtime/model/hub/cache.hpp"
#include "runtime/support/files.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/harness/variable.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

TEST(HubNames, AreToldFromPaths) {
  EXPECT_EQ(HubName::parse("Qwen/Qwen3.5-0.8B").value_or(HubName()).repository, "Qwen/Qwen3.5-0.8B");
  EXPECT_EQ(HubName::parse("a/b:Q4_K_M").value_or(HubName()).tag, "Q4_K_M");
  for (const char* other : {"", "9B:Q4_K_M", "a", "/a", "a/", "./a", "../a", "a/..", "a/b/c", "a/b:", "a:b/c",
                            "a/b c", "a/b.GGUF", "a/config.json", "tests/data"}) {
    EXPECT_FALSE(HubName::parse(other)) << other;
  }
}

TEST(HubNames, BelowALocalFolderMayBeMistypedPaths) {
  EXPECT_TRUE(HubName{"tests/dta"}.is_below_local_folder());
  EXPECT_FALSE(HubName{"Qwen/Qwen3.5-0.8B"}.is_below_local_folder());
}

TEST(HubFiles, EachModelThatAnErrorListsCanBeNamed) {
  const std::set<std::string> listing{"m-Q8_0.gguf", "big-m-Q8_0.gguf", "old/m-Q8_0.gguf"};
  for (const std::string& file : listing)
    EXPECT_THAT(hub_files(HubName::parse("a/b:" + file).value(), listing, ""), testing::ElementsAre(file));
}

TEST(HubFiles, ATagIsAWholeWordOfOneModelsName) {
  const std::set<std::string> listing{"m-BF16.gguf",       "m.f16.gguf",
                                      "mmproj-F16.gguf",   "m-Q4_K_M.gguf",
                                      "m-UD-Q4_K_M.gguf",  "Q8_0/m-Q8_0-00002-of-00002.gguf",
                                      "m-Q8_0.md",         "dflash-m-Q8_0.gguf",
                                      "eagle3-m-F16.gguf", "mtp-m-Q8_0.gguf"};
  const auto files = [&](const char* tag) { return hub_files({"a/b", tag}, listing, ""); };
  EXPECT_THAT(files("F16"), testing::ElementsAre("m.f16.gguf"));
  EXPECT_THAT(files("m-Q4_K_M"), testing::ElementsAre("m-Q4_K_M.gguf"));
  EXPECT_THAT(files("q8_0"),
              testing::ElementsAre("Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"));
  EXPECT_TRUE(refuses([&] { files("Q4_K"); }, {"no model with Q4_K", "m-BF16.gguf"}));
  EXPECT_TRUE(refuses([&] { files("Q4_K_M"); }, {"several models", "m-Q4_K_M.gguf, m-UD-Q4_K_M.gguf"}));
  EXPECT_TRUE(refuses(
      [] {
        hub_files({"a/b", "Q8_0"}, {"config.json", "model.safetensors"}, "");
      },
      {"leave out"}));
  EXPECT_TRUE(refuses([] { hub_files({"a/b"}, {"config.json", "pytorch_model.bin"}, ""); }, {"neither"}));
}

class HubCache : public testing::Test {
 protected:
  /// As huggingface_hub leaves it: a snapshot of links.
  std::filesystem::path cache_tiny_model(const std::string& cache) {
    const std::filesystem::path repository = sandbox.path(cache + "/models--a--b");
    write_atomically(repository / "refs/main", "c0ffee");
    std::filesystem::path snapshot = repository / "snapshots/c0ffee";
    std::filesystem::create_directories(snapshot);
    for (const auto& file : files_in(std::filesystem::canonical(DELTATUNE_TEST_DATA "/tiny-model")))
      std::filesystem::create_symlink(file, snapshot / file.filename());
    return snapshot;
  }

  Sandbox sandbox;
  ScopedVariable home{"HOME", sandbox.path("home")};
  std::array<ScopedVariable, 4> unset{
      {{"HF_HUB_CACHE", ""}, {"HUGGINGFACE_HUB_CACHE", ""}, {"HF_HOME", ""}, {"XDG_CACHE_HOME", ""}}};
};

TEST_F(HubCache, IsWhereTheVariablesSay) {
  const auto expect_in = [&](const char* cache) {
    const std::filesystem::path config = cache_tiny_model(cache) / "config.json";
    EXPECT_EQ(find_in_hub_cache({"a/b"}), config);
  };
  expect_in("home/.cache/huggingface/hub");
  const ScopedVariable caches("XDG_CACHE_HOME", sandbox.path("caches"));
  expect_in("caches/huggingface/hub");
  const ScopedVariable hf_home("HF_HOME", "~/hf");
  expect_in("home/hf/hub");
  const ScopedVariable hub("HF_HUB_CACHE", sandbox.path("hub"));
  expect_in("hub");
  EXPECT_EQ(open_checkpoint("a/b").shape.hidden, 256);
}

TEST_F(HubCache, HoldsAFileWhicheverCommitBroughtIt) {
  const std::filesystem::path old = cache_tiny_model("home/.cache/huggingface/hub"),
                              main = old.parent_path() / "beef";
  write_atomically(old / "../../refs/main", "beef");
  for (const auto& file :
       {old / "m-Q4_K_M.gguf", old / "m-Q8_0.gguf", main / "m-Q8_0.gguf", main / "README.md"})
    write_atomically(file, "");
  EXPECT_EQ(find_in_hub_cache({"a/b"}), old / "config.json");
  EXPECT_EQ(find_in_hub_cache({"a/b", "Q4_K_M"}), old / "m-Q4_K_M.gguf");
  EXPECT_EQ(find_in_hub_cache({"a/b", "Q8_0"}), main / "m-Q8_0.gguf");
}

TEST_F(HubCache, SaysHowToFetchWhatIsMissing) {
  EXPECT_TRUE(refuses([] { read_shape("a/b"); }, {"there is no model 'a/b'", "hf download a/b"}));
  const std::filesystem::path snapshot = cache_tiny_model("home/.cache/huggingface/hub");
  write_atomically(snapshot / "m-Q8_0-00001-of-00002.gguf", "");
  EXPECT_TRUE(refuses([] { read_shape("a/b:Q8_0"); }, {"hf download a/b --include '*[Qq]8_0*'"}));
  std::filesystem::rename(snapshot / "model.safetensors-00001-of-00001.safetensors",
                          snapshot / "other.safetensors");
  EXPECT_TRUE(refuses([] { read_shape("a/b"); }, {"hf download a/b"}));
}

}  // namespace
}  // namespace deltatune
