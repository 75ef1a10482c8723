#include "tests/simulator/device.hpp"
#include "runtime/cuda/open.hpp"
#include "tests/harness/variable.hpp"
#include "tests/tune/tuning.hpp"
#include "tuner/model/device_harness.hpp"

namespace deltatune {
namespace {

constexpr const char* tiny_model = DELTATUNE_TEST_DATA "/tiny-model";

// Faulty candidates are real GEMMs, marked by these algorithm names.
constexpr const char* half_sums = "bad";
constexpr const char* wild_pointer = "dead";

/// A real device that injects faults into the marked GEMMs.
class FaultInjectingDevice : public Device {
 public:
  explicit FaultInjectingDevice(std::unique_ptr<Device> real) : real_(std::move(real)) {}

  void multiply(const GemmCall& product) override {
    GemmCall changed = product;
    if (product.algorithm == half_sums) changed.k /= 2;
    if (product.algorithm == wild_pointer) changed.out.data = reinterpret_cast<void*>(std::uintptr_t{4096});
    real_->multiply(changed);
  }

  void enqueue(const KernelSpec& kernel, Grid grid, const void* params) override {
    real_->enqueue(kernel, grid, params);
  }
  kernels::TensorMap map_tiles(const TiledMatrix& matrix) override { return real_->map_tiles(matrix); }
  [[nodiscard]] const DeviceInfo& info() const override { return real_->info(); }
  Buffer allocate(std::size_t bytes) override { return real_->allocate(bytes); }
  Buffer allocate_mapped(std::size_t bytes) override { return real_->allocate_mapped(bytes); }
  [[nodiscard]] std::size_t free_memory() const override { return real_->free_memory(); }
  void upload(void* to, const void* from, std::size_t bytes) override { real_->upload(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { real_->download(to, from, bytes); }
  void copy(void* to, const void* from, std::size_t bytes) override { real_->copy(to, from, bytes); }
  void fill(void* to, std::uint8_t value, std::size_t bytes) override { real_->fill(to, value, bytes); }
  void compile(const KernelSpec& kernel) override { real_->compile(kernel); }
  void load(std::span<const KernelSpec> kernels) override { real_->load(kernels); }
  [[nodiscard]] int kernels_compiled() const override { return real_->kernels_compiled(); }
  std::vector<std::string> algorithms(const GemmCall& product) override { return real_->algorithms(product); }
  Replay record(const std::function<void()>& work) override { return real_->record(work); }
  double time(const std::function<void()>& work) override { return real_->time(work); }
  void use_stream(void* stream) override { real_->use_stream(stream); }
  void synchronize() override { real_->synchronize(); }
  [[nodiscard]] const Sensors& sensors() override { return real_->sensors(); }

 private:
  std::unique_ptr<Device> real_;
};

/// The first two real candidates for each key, with the faulty ones between them for mlp_down.
class PlantedHarness : public DeviceHarness {
 public:
  explicit PlantedHarness(std::unique_ptr<Device> device, const std::vector<std::string>& settings = {})
      : DeviceHarness(std::make_unique<FaultInjectingDevice>(std::move(device)), tiny_model, settings) {}

  std::vector<Candidate> candidates(const Key& key) override {
    std::vector<Candidate> few = DeviceHarness::candidates(key);
    few.resize(std::min<std::size_t>(few.size(), 2));
    if (key.operation != Operation::mlp_down) return few;
    for (const char* mark : {half_sums, wild_pointer}) {
      few.insert(few.begin() + 1, {{"cublaslt", {}, mark}});
    }
    return few;
  }
};

class TuningKernels : public Tuning {
 protected:
  void tune_with_plants(const std::function<std::unique_ptr<Device>()>& open, int tokens) {
    options.shape = read_shape(tiny_model);
    options.keys = tuning_keys(options.shape, {tokens});
    std::erase_if(options.keys, [](const Key& key) {
      return key.operation != Operation::mlp_down && key.operation != Operation::deltanet &&
             key.operation != Operation::mlp;
    });
    const TuneResult result =
        tune([&](const Warn&) { return std::make_unique<PlantedHarness>(open()); }, options);

    const ModelProfile model = saved();
    ASSERT_EQ(model.entries.size(), options.keys.size()) << progress << warnings;
    EXPECT_FALSE(model.passes.empty()) << warnings;
    for (const auto& [key, entry] : model.entries) {
      const Counts planted{{"crashed", 1}, {"wrong", 1}};
      EXPECT_EQ(entry.rejected, key.operation == Operation::mlp_down ? planted : Counts()) << progress;
      EXPECT_EQ(entry.measured, entry.candidates);
      EXPECT_TRUE(entry.confirmed) << warnings;
      EXPECT_NE(entry.choice.algorithm, half_sums);
      EXPECT_NE(entry.choice.algorithm, wild_pointer);
    }
    const ProgramResult check = sandbox.run({"deltatune", "profile", "check", result.file});
    EXPECT_TRUE(mentions(check.out, " 0 stale, 0 invalid")) << check.out << check.err;
  }
};

TEST_F(TuningKernels, SlowSimulatorRejectsAWrongProductAndACrash) {
  tune_with_plants([] { return open_simulator(80); }, 16);
}

TEST_F(TuningKernels, SlowSimulatorGivesTheQuantisedCacheEntriesOfItsOwn) {
  options.shape = read_shape(tiny_model);
  options.keys = {{Operation::attention, 16, 1024}};
  options.settings = {"kv_bits=8"};
  tune([&](const Warn&) { return std::make_unique<PlantedHarness>(open_simulator(80), options.settings); },
       options);

  const ModelProfile model = saved();
  ASSERT_EQ(model.entries.size(), 1) << progress << warnings;
  const auto& [key, entry] = *model.entries.begin();
  EXPECT_EQ(label_of(key), "attention:kv8/16+1024");
  EXPECT_EQ(entry.measured, 2);
  EXPECT_EQ(entry.rejected, Counts()) << progress;
  ASSERT_EQ(model.passes.size(), 1) << warnings;
  EXPECT_EQ(model.passes.begin()->first.weights, "half:kv8");
}

/// Tests the harness directly: the simulator's times cannot be relied on to send a finalist into its layer.
TEST(DeviceHarness, SlowRunsLayersAndStepsOfManySequences) {
  DeviceHarness harness(open_simulator(80), tiny_model);
  const Key attention{Operation::attention, 1, 1024, {}, 8};
  for (const Key& key : {attention, Key{Operation::deltanet_out, 8}, Key{Operation::head, 1}}) {
    const TunedChoices trial_config{{key, harness.candidates(key).at(1).choice}};
    const std::vector<KernelSpec> launched = harness.kernels(ModelSubject::layer(key), trial_config);
    EXPECT_TRUE(std::ranges::includes(launched, harness.kernels({key}, trial_config))) << label_of(key);
    EXPECT_GT(harness.prepare(ModelSubject::layer(key))->time_choices(trial_config)(), 0) << label_of(key);
  }

  const auto step = harness.prepare(ModelSubject::pass({1, 16, "", 3}));
  const Outcome sound = step->check_choices({});
  EXPECT_EQ(sound.error, 0);
  EXPECT_GT(step->time_choices({})(), 0);
  EXPECT_EQ(step->check_choices({}).digest, sound.digest) << "each check starts from the context";
}

TEST_F(TuningKernels, GpuRejectsAWrongProductAndSurvivesAnIllegalAccess) {
  Process lister([](Channel& channel) { channel.send(std::to_string(list_devices().size())); });
  if (lister.channel().receive(Clock::time_point::max()) == "0") GTEST_SKIP() << "no GPU";
  const ScopedVariable cache("XDG_CACHE_HOME", sandbox.path("cache"));
  tune_with_plants([] { return open_cuda_device({}); }, 128);
}

}  // namespace
}  // namespace deltatune
