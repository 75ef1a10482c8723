#include "tests/cuda/fake/card.hpp"
#include "tests/cuda/fixture.hpp"

namespace deltatune {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class FakeCard : public DeviceTest {
 protected:
  void TearDown() override {
    device.reset();
    EXPECT_EQ(fake::card().live_handles, 0);
    EXPECT_EQ(fake::context_depth(), 0);
    fake::card() = {};
  }

  void run_probe() {
    const KernelSpec kernel = add_probe(device->info().target.shared_bytes);
    device->load({&kernel, 1});
    device->record([&] { launch(kernel, {}, Buffer()); })();
  }

  int algorithm_that_runs(const GemmCall& product) {
    device->multiply(product);
    device->synchronize();
    return fake::card().last_algorithm;
  }
};

TEST_F(FakeCard, IsDescribed) {
  ASSERT_EQ(list_devices().size(), 1);
  EXPECT_EQ(list_devices()[0].name, "Fake card");
  EXPECT_EQ(device->info().target.multiprocessors, 7);
  EXPECT_EQ(device->info().driver, "13.0");
  EXPECT_EQ(device->info().cublas, "12.9.1");
  EXPECT_EQ(device->sensors().disturbance(), "");
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { reopen({.index = 1}); }),
              HasSubstr("there is no GPU 1"));
}

TEST_F(FakeCard, TellsItsLoadAndItsEnergy) {
  const Sensors& sensors = device->sensors();
  EXPECT_EQ(sensors.load(), (Load{1500, 250.5}));
  EXPECT_NEAR(sensors.meter_watts(std::chrono::seconds(1)).value(), 300, 30);

  fake::card().processes = 2;
  EXPECT_EQ(sensors.disturbance(), "another process is using the card");
  fake::card().has_energy_counter = false;
  EXPECT_FALSE(sensors.has_energy_counter());
  EXPECT_FALSE(sensors.meter_watts(std::chrono::seconds(1)));
}

TEST_F(FakeCard, CompilesOnceAndLaunchesEarlyOnHopper) {
  for (const int compiled : {1, 0}) {
    reopen({.arch = 90});
    run_probe();
    EXPECT_EQ(device->kernels_compiled(), compiled);
    EXPECT_FALSE(device->info().emulated || fake::card().loaded_ptx);
    EXPECT_TRUE(fake::card().launched_early);
  }
  device->compile({"kernels/probes.cuh", "load_box", {0, 0}});
  EXPECT_EQ(device->kernels_compiled(), 1);
}

TEST_F(FakeCard, RecordsABranchWhoseEndsDoNotLaunchEarly) {
  const KernelSpec kernel = add_probe(4);
  device->load({&kernel, 1});
  const ProbeParams params{};
  EXPECT_THAT(failure_of(ErrorKind::unavailable,
                         [&] { return device->record([&] { device->fork(kernel, {}, &params); }); }),
              HasSubstr("cannot record a graph"));
  device->record([&] {
    device->fork(kernel, {}, &params);
    EXPECT_FALSE(fake::card().launched_early);
    device->join();
    for (const bool early : {false, true}) {
      launch(kernel, {}, Buffer());
      EXPECT_EQ(fake::card().launched_early, early);
    }
  })();
}

TEST_F(FakeCard, EmulatesWithinTheLimitsOfBoth) {
  fake::card() = {.sm = 89, .shared_bytes = 99 << 10, .live_handles = fake::card().live_handles};
  for (const auto& [arch, shared_bytes] : {std::pair(75, 64 << 10), std::pair(80, 99 << 10)}) {
    reopen({.arch = arch});
    run_probe();
    EXPECT_EQ(device->info().target.shared_bytes, shared_bytes);
    EXPECT_TRUE(device->info().emulated && fake::card().loaded_ptx);
    EXPECT_FALSE(fake::card().launched_early);
  }
  EXPECT_THAT(warnings, ElementsAre());
}

TEST_F(FakeCard, OfAnUnknownGenerationFallsBackAndSaysSo) {
  fake::card().sm = 170;
  reopen({});
  run_probe();
  EXPECT_TRUE(fake::card().loaded_ptx);
  EXPECT_FALSE(device->info().emulated);
  EXPECT_EQ(device->info().target.shared_bytes, 99 << 10);
  EXPECT_THAT(warnings, ElementsAre(AllOf(HasSubstr("sm_170"), HasSubstr("sm_120"))));
}

TEST_F(FakeCard, WithoutTensorCoresKeepsCublasOffThem) {
  fake::card().sm = 75;
  for (const auto& [name, has_none] :
       {std::pair("NVIDIA GeForce GTX 1660 Ti", true), std::pair("Tesla T4", false),
        std::pair("NVIDIA T1000 8GB", true), std::pair("NVIDIA GeForce RTX 2060", false)}) {
    fake::card().name = name;
    reopen({});
    EXPECT_NE(device->info().target.has_tensor_cores, has_none) << name;
    const Buffer matrix = device->allocate(1024);
    for (const auto library : {GemmCall::Library::cublaslt, GemmCall::Library::gemm_ex}) {
      fake::card().was_pedantic = !has_none;
      algorithm_that_runs({.m = 8,
                           .n = 8,
                           .k = 8,
                           .a = {matrix.get(), 8},
                           .b = {matrix.get(), 8},
                           .out = {matrix.get() + 256, 8},
                           .library = library});
      EXPECT_EQ(fake::card().was_pedantic, has_none) << name;
    }
  }
}

TEST_F(FakeCard, NamesTheKernelThatItRefuses) {
  const auto refusal = [&](const KernelSpec& kernel, bool load) {
    return failure_of(ErrorKind::unavailable, [&] {
      if (load) device->load({&kernel, 1});
      launch(kernel, {}, Buffer());
    });
  };
  EXPECT_THAT(refusal(add_probe(4), false), HasSubstr("add<4>: it was not loaded"));
  EXPECT_THAT(refusal(add_probe(4, 2048), true),
              HasSubstr("cannot launch kernel add<4> as 1x1x1 blocks of 2048"));
  EXPECT_THAT(refusal(add_probe(1 << 20), true), HasSubstr("needs 1048576 bytes of shared memory"));
}

TEST_F(FakeCard, NamesTheMatrixThatItCannotMap) {
  const Buffer matrix = device->allocate(4096);
  EXPECT_NO_THROW(static_cast<void>(device->map_tiles({matrix.get(), 10, 64, 72, 256})));
  EXPECT_THAT(failure_of(ErrorKind::unavailable,
                         [&] {
                           return device->map_tiles({matrix.get(), 10, 64, 68, 8});
                         }),
              AllOf(HasSubstr("cannot map 10x64"), HasSubstr("row stride of 68")));
}

TEST_F(FakeCard, UsesAStoredAlgorithmOnlyWhereItSuits) {
  const Buffer in = put(std::vector<float>(64));
  const Buffer out = put(std::vector<float>(64));
  const GemmCall plain{.m = 2, .n = 8, .k = 8, .a = {in.get(), 8}, .b = {in.get(), 8}, .out = {out.get(), 8}};
  const std::vector<std::string> algorithms = device->algorithms(plain);
  ASSERT_EQ(algorithms.size(), 4);
  std::array<GemmCall, 4> products{plain, plain, plain, plain};
  for (int i = 0; i < 4; ++i) {
    products[i].algorithm = algorithms[i];
    EXPECT_EQ(algorithm_that_runs(products[i]), i + 1);
  }
  products[0].algorithm = "4" + algorithms[0].substr(1);
  products[1].a.data = in.get() + 2;
  products[2].out_type = DataType::bf16;
  products[3].m = 3;
  for (const GemmCall& product : products) EXPECT_EQ(algorithm_that_runs(product), 1);

  fake::card().lt_has_kernels = false;
  products[0].m = 1;
  EXPECT_EQ(algorithm_that_runs(products[0]), 0);
  products[0].out.row_stride = 7;
  EXPECT_THAT(failure_of(ErrorKind::unavailable, [&] { device->multiply(products[0]); }),
              HasSubstr("cannot launch a product with m=1 n=8 k=8"));
}

}  // namespace
}  // namespace deltatune
