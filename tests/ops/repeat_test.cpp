#include "runtime/profile/lookup.hpp"
#include "tests/simulator/on_device.hpp"
#include "tuner/workloads/operations.hpp"

namespace deltatune {
namespace {

class Winners : public OnDevice {};

/// Whatever this machine would run for the smallest size with the operation: the user's profile, a shipped
/// one, or the defaults.
TEST_P(Winners, GiveTheSameBitsTwoHundredTimes) {
  const bool needs_experts =
      record_of(parse_operation(GetParam().title).value()).place == OperationRecord::Place::expert_layers;
  const ModelShape shape = released_shape(needs_experts ? "35B-A3B:Q4_K_M" : "0.8B").value();
  const Plan plan(shape, target(),
                  find_profile("", device().info(), shape, [](const std::string&) {}).choices);
  for (const Key& key : tuning_keys(shape)) {
    if (name_of(key.operation) != GetParam().title) continue;
    const Choice choice = plan.choose(key);
    const auto op_benchmark = make_op_benchmark(device(), {shape, target(), key});
    const Outcome first = op_benchmark->check(choice);
    ASSERT_TRUE(first.correct()) << describe(choice) << " at " << key.tokens << ": " << first.error;
    for (int run = 1; run < 200; ++run)
      ASSERT_EQ(op_benchmark->digest(choice).hash, first.digest) << describe(choice) << " at " << key.tokens;
  }
}

std::vector<Bench> each_operation() {
  std::vector<Bench> benches;
  for (const OperationRecord& record : all_operations) {
    if (!is_schedule(record.operation) && record.place != OperationRecord::Place::mtp_block)
      benches.push_back({.on_gpu = true, .title = std::string(record.name)});
  }
  return benches;
}

INSTANTIATE_TEST_SUITE_P(Gpu, Winners, testing::ValuesIn(each_operation()), OnDevice::name);

}  // namespace
}  // namespace deltatune
