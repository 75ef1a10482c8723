#include "runtime/api/gpu_backend.hpp"

#include "runtime/reference/cpu_backend.hpp"
#include "tests/api/models.hpp"
#include "tests/reference/expected.hpp"
#include "tests/simulator/device.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

TEST(SimulatedCard, TakesTheLoadOptionsAndTradesStatesWithTheCpu) {
  const auto device = open_simulator(80);
  const Checkpoint checkpoint = open_checkpoint(tiny_model);
  const auto load = [&](const LoadOptions& options) {
    return make_gpu_backend(*device, checkpoint, options, [] { return 100; });
  };
  EXPECT_TRUE(refuses([&] { load({.profile = "absent.json"}); }, {"absent.json"}));
  EXPECT_TRUE(refuses([&] { load({.profile = "none", .settings = {"no_such_knob=1"}}); }, {"no_such_knob"}));

  const GpuBackend gpu = load({.profile = "none"});
  EXPECT_EQ(gpu.profile.source + " " + gpu.profile.match, "none default");
  EXPECT_EQ(gpu.profile.entries_used, 0);
  EXPECT_GT(gpu.profile.entries_needed, 0);

  const ExpectedCase expected = expected_cases(tiny_model)[1];
  const auto reference = make_cpu_backend(checkpoint);
  const auto host = reference->start(3, nullptr), card = gpu.backend->start(3, nullptr);
  host->append({&expected.ids[0], 1});
  card->restore(host->snapshot());
  card->append({&expected.ids[1], 1});
  EXPECT_LT(card->best_token(), 100);
  host->restore(card->snapshot());
  host->append({&expected.ids[2], 1});
  EXPECT_LE(relative_distance(host->logits(), expected.last_logits), 0.025);
}

}  // namespace
}  // namespace deltatune
