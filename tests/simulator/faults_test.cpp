// Tests that the simulator detects kernel bugs, by planting one of each kind.
#include <gmock/gmock.h>

#include <cstring>

#include "tests/simulator/processor.hpp"

namespace deltatune::simulator {
namespace {

using testing::HasSubstr;

using Body = void (*)(Machine& machine, int* result);

struct Planted {
  Body body;
  int* result;
  bool waits;
};

/// Runs one block of two warps, and gives the fault or else what it left in `result`.
std::string outcome_of(Body body, bool waits = true) {
  int result = 0;
  const Planted planted{body, &result, waits};
  const Entry entry = [](Machine* machine, const void* params) {
    const auto& kernel = *static_cast<const Planted*>(params);
    if (kernel.waits) machine->wait_for_previous_kernel();
    kernel.body(*machine, kernel.result);
  };
  try {
    Processor(DataType::bf16).launch({.threads = 64, .shared_bytes = 64}, entry, {}, &planted);
  } catch (const std::runtime_error& fault) {
    return fault.what();
  }
  return std::to_string(result);
}

template <bool barrier>
void hand_over(Machine& machine, int* result) {
  const int value = 7;
  if (machine.place.thread == 63) std::memcpy(machine.place.shared, &value, sizeof value);
  if (barrier) machine.sync_block();
  if (machine.place.thread == 0) std::memcpy(result, machine.place.shared, sizeof value);
}

template <bool waits>
void copy_in(Machine& machine, int* result) {
  alignas(16) static constexpr std::array<int, 4> source{7};
  if (machine.place.thread > 0) return;
  machine.copy_async(machine.place.shared, source.data());
  machine.commit_copies();
  if (waits) machine.wait_for_copies(0);
  std::memcpy(result, machine.place.shared, sizeof *result);
  machine.wait_for_copies(0);
}

TEST(Simulator, ShowsAMissingBarrier) {
  EXPECT_EQ(outcome_of(hand_over<true>), "7");
  EXPECT_EQ(outcome_of(hand_over<false>), "-1");
}

TEST(Simulator, ShowsAMissingWaitForACopy) {
  EXPECT_EQ(outcome_of(copy_in<true>), "7");
  EXPECT_EQ(outcome_of(copy_in<false>), "-1");
}

TEST(Simulator, ShowsAMissingWaitForThePreviousKernel) {
  EXPECT_THAT(outcome_of(hand_over<true>, false), HasSubstr("without waiting"));
}

TEST(Simulator, ShowsLanesThatPart) {
  EXPECT_THAT(outcome_of([](Machine& machine, int* /*result*/) {
                if (machine.place.thread % 2 == 0) return machine.sync_warp();
                machine.shuffle(0, 0);
              }),
              HasSubstr("different instructions"));
}

TEST(Simulator, ShowsBytesThatNeverCome) {
  EXPECT_EQ(outcome_of([](Machine& machine, int* /*result*/) {
              if (machine.place.thread > 0) return;
              machine.init_barrier(machine.place.shared, 1);
              machine.arrive(machine.place.shared, 16);
              machine.wait_for_phase(machine.place.shared, 0);
            }),
            "deadlock");
}

TEST(Simulator, ShowsACopyPastSharedMemory) {
  EXPECT_THAT(outcome_of([](Machine& machine, int* result) {
                machine.copy_async(machine.place.shared + 64, result);
              }),
              HasSubstr("outside shared memory"));
}

}  // namespace
}  // namespace deltatune::simulator
