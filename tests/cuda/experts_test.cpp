// A model whose experts do not fit the fake card. No kernel runs there, so only sizes and words are checked.
#include <gmock/gmock.h>

#include <fstream>
#include <sstream>

#include "cli/plan/plan.hpp"
#include "cli/run/run.hpp"
#include "runtime/cuda/open.hpp"
#include "runtime/engine/engine.hpp"
#include "runtime/model/safetensors/file.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/mapped_file.hpp"
#include "tests/cuda/fake/card.hpp"
#include "tests/harness/failure.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/harness/variable.hpp"

namespace deltatune {
namespace {

using testing::ContainsRegex;

/// The bytes of a file that this process has mapped and that are in memory.
std::size_t resident_bytes_of(const std::string& file) {
  std::ifstream mappings("/proc/self/smaps");
  std::size_t total = 0, kibibytes = 0;
  bool is_the_file = false;
  for (std::string word; mappings >> word;) {
    is_the_file = is_the_file || word == std::filesystem::canonical(file);
    if (word == "Rss:" && std::exchange(is_the_file, false) && mappings >> kibibytes)
      total += kibibytes << 10;
  }
  return total;
}

class ExpertsBeyondTheCard : public testing::Test {
 protected:
  static constexpr std::size_t experts = 512, expert_bytes = 3 * 64 * 128 * 2, layers = 4;
  static constexpr int bound_mib = 270;

  /// The tiny model, with more experts.
  void SetUp() override {
    fake::card() = {.sm = 86, .shared_bytes = 99 << 10, .multiplies = false};
    fake::card().downloaded_word = std::uint64_t{1} << 63 | ~std::uint32_t{5};

    const std::filesystem::path tiny = DELTATUNE_TEST_DATA "/tiny-moe";
    Json config = read_json(tiny / "config.json");
    config["text_config"].merge_patch({{"num_experts", experts}, {"mtp_num_hidden_layers", 0}});
    box.write("config.json", config.dump());
    const MappedFile original(tiny / "model.safetensors-00001-of-00001.safetensors");
    Safetensors weights = parse_safetensors(original.bytes(), "tiny-moe");
    std::erase_if(weights.tensors, [](const auto& named) { return named.first.starts_with("mtp."); });
    const std::string zeros(experts * expert_bytes, 0);
    for (auto& [name, tensor] : weights.tensors) {
      if (!name.ends_with("mlp.gate.weight") && name.find(".experts.") == std::string::npos) continue;
      tensor.bytes = std::string_view(zeros).substr(0, tensor.bytes.size() / tensor.shape[0] * experts);
      tensor.shape[0] = experts;
    }
    write_safetensors(file, weights);
  }

  void TearDown() override { EXPECT_EQ(fake::card().bytes_in_use, 0); }

  const ScopedVariable cache{"XDG_CACHE_HOME", DELTATUNE_TEST_CACHE};
  Sandbox box;
  const std::string folder = box.path(""), file = box.path("model.safetensors");
  LoadOptions options{.profile = "none", .settings = {"slice_tokens=64"}, .max_memory_mib = bound_mib};
};

TEST_F(ExpertsBeyondTheCard, AreCountedByThePlanAndByARun) {
  const Json plan = Json::parse(report_plan(
      {.model = folder, .max_memory_mib = bound_mib, .settings = options.settings, .json = true}));
  const int planned = plan.at("kv16").at("experts_on_card");
  EXPECT_LT(planned, layers * experts);

  RunRequest request{{.model = folder, .load = options, .source = {.ids = "1,2,3"}}};
  std::ostringstream out, notes;
  run_model(request, out, notes);
  EXPECT_THAT(notes.str(), testing::MatchesRegex(
                               fmt::format("Running on Fake card; {} of 2052 experts on the card;[^\n]*\n"
                                           "The card's cache had [0-9.]+% of the [0-9]+ experts[^\n]*\n",
                                           planned)));
  EXPECT_LE(fake::card().peak_bytes, std::size_t{bound_mib} << 20);
}

TEST_F(ExpertsBeyondTheCard, LeaveTheFilesPagesWhenTheyArePinned) {
  const Model model(folder, options);
  EXPECT_THAT(resident_bytes_of(file),
              testing::AllOf(testing::Gt(0), testing::Lt(layers * experts * expert_bytes / 4)));
}

TEST_F(ExpertsBeyondTheCard, SlowNeedNoKernelsButABundles) {
  options.bundle = box.path("bundle");
  const ProgramResult built = box.run({"deltatune", "build", "--arch", "sm_86", "--model", folder,
                                       "--profile", "none", "--out", options.bundle},
                                      {"XDG_CACHE_HOME=" DELTATUNE_TEST_CACHE});
  ASSERT_EQ(built.exit_code, 0) << built.err;
  const ScopedVariable no_cache("XDG_CACHE_HOME", box.path("empty"));
  options.settings = {"slice_tokens=4096"};
  const Model model(folder, options);
  // With room for two layers and a prompt this long, the pass copies ahead.
  ASSERT_THAT(model.expert_statistics().on_card, testing::AllOf(testing::Gt(2 * 513), testing::Lt(4 * 513)));
  model.start({.capacity = 8192}).append(std::vector(8192, 1));
  EXPECT_EQ(model.kernels_compiled(), 0);
}

TEST(ExpertsBeyondTheHost, AreRefusedBeforeLoading) {
  fake::card() = {.memory_bytes = std::size_t{80} << 30};
  ModelShape shape = read_shape("35B-A3B");
  shape.experts = 4096;
  shape.mlp = shape.expert_width = 16384;
  const auto device = open_cuda_device({});
  EXPECT_THAT(failure_of(ErrorKind::unavailable,
                         [&] {
                           require_room(*device, {shape, device->info().target});
                         }),
              ContainsRegex("not enough host memory: .* take 307[0-9.]+ GiB, and [0-9.]+ GiB are available"));
}

}  // namespace
}  // namespace deltatune
