#include "runtime/support/files.hpp"
#include "runtime/support/json.hpp"
#include "tests/custom/kernels.hpp"

#include "page.inc"  // The code of docs/kernels.md.

namespace deltatune::custom {
namespace {

TEST_F(GpuOwnKernel, GoesFromAFileToATunedLaunchAsThePageSays) {
  sandbox.write("saxpy.cu", page_kernel);
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(sandbox.path(""));
  EXPECT_NO_THROW(tune_saxpy(count));
  std::filesystem::current_path(before);

  const Saxpy app{count};
  float* y = on_card(input);
  app.run(stream.get(), y, on_card(input), 1);
  EXPECT_EQ(from_card(y), answer);
  EXPECT_EQ(app.kernel.match(), "exact");
}

TEST_F(GpuOwnKernel, IsLoadedWithAWinnerOnlyForItsCardSourceAndSize) {
  sandbox.write("factor.cuh", "#define FACTOR 2\n");
  kernel.file = sandbox.write("doubling.cu", "#include \"factor.cuh\"\n" + std::exchange(kernel.source, ""));
  const LoadOptions loading{.on_warning = options.on_warning};
  const auto match = [&] { return LoadedKernel(kernel, loading).match(); };
  const Kernel by_name{.name = kernel.name, .size = kernel.size};
  EXPECT_EQ(match(), "default");
  EXPECT_EQ(output_of(LoadedKernel(kernel)), answer);
  EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { return LoadedKernel(by_name); }),
              HasSubstr("has not been tuned"));
  EXPECT_FALSE(std::filesystem::exists(sandbox.path("data/deltatune"))) << "loading never tunes";

  const TuneResult result = run();
  EXPECT_EQ(match(), "exact");
  EXPECT_EQ(LoadedKernel(by_name).config().values, result.winner.values);
  EXPECT_EQ(LoadedKernel(kernel, {.profile = "none"}).match(), "default");
  kernel.size = {count + 1};
  EXPECT_EQ(match(), "default");
  kernel.size = {count, 1};
  std::swap(kernel.knobs[0], kernel.knobs[1]);
  EXPECT_EQ(match(), "exact");

  Json profile = read_json(result.profile);
  profile["kernels"][0]["card"] = "Another card";
  write_atomically(result.profile, profile.dump());
  EXPECT_EQ(match(), "same-sm");
  profile["kernels"][0]["sm"] = 50;
  write_atomically(result.profile, profile.dump());
  EXPECT_EQ(LoadedKernel(by_name).match(), "default");
  EXPECT_EQ(LoadedKernel(by_name).config()["BLOCK"], 32);

  run();
  EXPECT_EQ(read_json(result.profile).at("kernels").size(), 2) << "the other card's entry stays";
  sandbox.write("factor.cuh", "#define FACTOR 3\n");
  EXPECT_EQ(match(), "default");
  EXPECT_THAT(warnings, HasSubstr("has changed since it was tuned"));

  write_atomically(result.profile, "{\"format_ver");
  EXPECT_EQ(match(), "default");
  EXPECT_THAT(warnings, HasSubstr("doubling.json"));
}

TEST_F(GpuOwnKernel, HasItsConstantMemoryFilledAndItsArgumentsChecked) {
  kernel.name = "ops::scale<float>";
  kernel.source = R"(
      __constant__ float factor;
      namespace ops {
      template <class T> __global__ void scale(T* __restrict__ out, const T* __restrict__ in, int n) {
        if (const int i = blockIdx.x * BLOCK + threadIdx.x; i < n) out[i] = factor * in[i];
      }
      })";
  const float factor = 2;
  kernel.constants["factr"] = {&factor, sizeof factor};
  EXPECT_THAT(refusal(), HasSubstr("no __constant__ variable factr"));
  kernel.constants = {{"factor", {&factor, sizeof factor}}};
  run();

  Kernel by_name{.name = kernel.name, .size = kernel.size};
  EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { return LoadedKernel(by_name); }),
              HasSubstr("the constant factor"));
  by_name.constants = kernel.constants;
  const LoadedKernel loaded(by_name);
  EXPECT_EQ(output_of(loaded), answer);
  EXPECT_THAT(failure_of(ErrorKind::bad_input,
                         [&] { loaded.launch(stream.get(), nullptr, nullptr, std::size_t{1}); }),
              HasSubstr("4 bytes as argument 2 (counting from 0), and was given an integer of 8 bytes"));
}

}  // namespace
}  // namespace deltatune::custom
