#include <future>
#include <numeric>

#include "runtime/cuda/context.hpp"
#include "runtime/jit/compiler.hpp"
#include "tests/cuda/fixture.hpp"

namespace deltatune {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

using GpuMemory = DeviceTest;
using GpuKernels = DeviceTest;

std::vector<int> counting(std::size_t count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), static_cast<int>(count));
  return values;
}

TEST_F(GpuMemory, TransfersOfAnySizeArrive) {
  for (const std::size_t count : {0, 1, 1 << 18, (1 << 18) + 1, 3 << 18, 10'000'019}) {
    EXPECT_TRUE(get<int>(put(counting(count)), count) == counting(count)) << count;
  }
}

TEST_F(GpuMemory, HostMemoryIsFreeAgainAtOnce) {
  const Buffer buffer = device->allocate(100 * sizeof(int));
  for (int value = 100; value < 200; ++value)
    device->upload(buffer.get() + (value - 100) * sizeof(int), &value, sizeof(int));
  EXPECT_EQ(get<int>(buffer, 100), counting(100));
}

TEST_F(GpuMemory, SaysHowMuchIsNeededAndFree) {
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { return device->allocate(1ULL << 40); }),
              testing::ContainsRegex("1099511627776 bytes are needed and [0-9]+ bytes are free"));
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(device->allocate(1).get()) % 256, 0);
  EXPECT_LE(device->free_memory(), device->info().total_memory);
}

TEST_F(GpuMemory, AGraphRunsOnlyWhenReplayed) {
  const Buffer buffer = put<char>({1, 2, 3, 4});
  Buffer spare = device->allocate(1);
  const Replay replay = device->record([&] {
    device->copy(buffer.get(), buffer.get() + 3, 1);
    spare.reset();
    device->fill(buffer.get() + 2, 9, 2);
  });
  device->record([] {})();
  EXPECT_THAT(get<char>(buffer, 4), ElementsAre(1, 2, 3, 4));
  replay();
  EXPECT_THAT(get<char>(buffer, 4), ElementsAre(4, 2, 9, 9));
  replay();
  EXPECT_THAT(get<char>(buffer, 4), ElementsAre(9, 2, 9, 9));
}

TEST_F(GpuMemory, AFailedRecordingLeavesTheDeviceUsable) {
  const Buffer buffer = put<char>({1});
  EXPECT_THAT(
      failure_of(ErrorKind::unavailable, [&] { return device->record([&] { get<char>(buffer, 1); }); }),
      HasSubstr("cannot download while a graph is being recorded"));
  device->fill(buffer.get(), 2, 1);
  EXPECT_THAT(get<char>(buffer, 1), ElementsAre(2));
}

TEST_F(GpuMemory, ServesAnyThreadAndTheCallersStream) {
  const Buffer buffer = put(counting(1 << 22));
  const Replay clear = device->record([&] { device->fill(buffer.get(), 0, sizeof(int)); });
  {
    const auto stream = std::make_shared<cuda::Context>(0)->make_stream();
    device->use_stream(stream.get());
    std::async(std::launch::async, [&] {
      EXPECT_TRUE(get<int>(buffer, 1 << 22) == counting(1 << 22));
      clear();
      device->synchronize();
    }).get();
  }
  device->use_stream(nullptr);
  EXPECT_THAT(get<int>(buffer, 2), ElementsAre(0, (1 << 22) + 1));
}

TEST_F(GpuKernels, RunInOrderWithAllTheSharedMemory) {
  const Target target = device->info().target;
  const std::array kernels{add_probe(target.shared_bytes), add_probe(4), add_probe(4)};
  device->load(kernels);
  EXPECT_EQ(device->kernels_compiled(), 2);
  const Buffer data = put(std::vector<int>(30));
  const auto work = [&] {
    for (int i = 0; i < 100; ++i) launch(kernels[i % 2], {2, 3, 5}, data);
  };
  work();
  const Replay replay = device->record([&] {
    work();
    device->fill(data.get(), 0, sizeof(int));
    work();
  });
  EXPECT_GT(device->time(replay), 0);
  std::vector<int> expected(30, 300 * target.sm);
  expected[0] = 100 * target.sm;
  EXPECT_EQ(get<int>(data, 30), expected);
}

TEST_F(GpuKernels, ABranchRunsBetweenItsForkAndItsJoin) {
  const KernelSpec kernel = add_probe(4);
  device->load({&kernel, 1});
  constexpr int blocks = 1 << 14;
  const Buffer data = put(std::vector<int>(blocks)), beside = put<int>({0});
  const ProbeParams params{.data = reinterpret_cast<int*>(data.get())};
  const auto work = [&] {
    for (int i = 0; i < 20; ++i) {
      launch(kernel, {blocks}, data);
      device->fork(kernel, {blocks}, &params);
      launch(kernel, {}, beside);
      device->join();
    }
  };
  work();
  device->record(work)();
  EXPECT_THAT(get<int>(data, blocks), Each(80 * device->info().target.sm));
  EXPECT_THAT(get<int>(beside, 1), Each(40 * device->info().target.sm));
}

TEST_F(GpuKernels, ARefusedLaunchIsAnErrorThatPasses) {
  const std::array kernels{add_probe(4, 2048), add_probe(4)};
  device->load(kernels);
  const Buffer data = put<int>({0});
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { launch(kernels[0], {}, data); }),
              AllOf(HasSubstr("cannot launch kernel add<4>"), HasSubstr("2048 threads")));
  launch(kernels[1], {}, data);
  EXPECT_THAT(get<int>(data, 1), ElementsAre(device->info().target.sm));
}

TEST_F(GpuKernels, ACrashIsNamedAsOne) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto crash = [&] {
    device->load(std::array{add_probe(4)});
    launch(add_probe(4), {}, Buffer());
    std::fputs(failure_of(ErrorKind::unavailable, [&] { device->synchronize(); }).c_str(), stderr);
    device.reset();
    std::filesystem::remove_all(sandbox.path(""));
    std::_Exit(0);
  };
  EXPECT_EXIT(crash(), testing::ExitedWithCode(0), "a kernel crashed.*ILLEGAL_ADDRESS");
}

TEST_F(GpuKernels, OfAnOlderGenerationRunThroughPtx) {
  if (device->info().sm <= 75) GTEST_SKIP() << "needs a card newer than sm_75";
  reopen({.arch = 75});
  EXPECT_TRUE(device->info().emulated);
  const KernelSpec kernel = add_probe(device->info().target.shared_bytes);
  device->load({&kernel, 1});
  const Buffer data = put<int>({0, 0});
  launch(kernel, {2}, data);
  EXPECT_THAT(get<int>(data, 2), Each(75));
}

TEST_F(GpuKernels, RunFromABundleWithoutNvrtc) {
  const int generation = device->info().target.sm;
  const KernelSpec kernel = add_probe(4);
  Bundle::create(sandbox.path("bundle"), probe_sources)
      .add(generation, kernel, Nvrtc({generation}).compile(kernel, probe_sources));
  const ScopedVariable hidden("DELTATUNE_NVRTC", sandbox.path("absent.so"));
  reopen({.bundle = sandbox.path("bundle")});
  device->load({&kernel, 1});
  const Buffer data = put<int>({0});
  launch(kernel, {}, data);
  EXPECT_THAT(get<int>(data, 1), ElementsAre(generation));
}

TEST_F(GpuKernels, TilesArriveSwizzledAndPaddedWithZeros) {
  if (device->info().target.sm < 90) GTEST_SKIP() << "needs a copy engine";
  constexpr int rows = 10;
  constexpr int columns = 104;
  constexpr int stride = 120;
  std::vector<std::uint16_t> values(rows * stride);
  std::iota(values.begin(), values.end(), 0x3000);
  const Buffer matrix = put(values);
  const Buffer box = device->allocate(1024);
  const KernelSpec kernel{"kernels/probes.cuh", "load_box", {4, 64}, 1, 1024 + 8};
  device->load({&kernel, 1});
  launch(kernel, {}, box, device->map_tiles({matrix.get(), rows, columns, stride, 8}));

  std::vector<std::uint16_t> expected(8 * 64);
  for (int row = 0; 4 + row < rows; ++row) {
    for (int column = 0; 64 + column < columns; ++column) {
      expected[row * 64 + (column ^ (row * 8))] = values[(4 + row) * stride + 64 + column];
    }
  }
  EXPECT_EQ(get<std::uint16_t>(box, 8 * 64), expected);
}

}  // namespace
}  // namespace deltatune
