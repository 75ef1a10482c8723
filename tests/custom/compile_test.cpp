#include "runtime/device/target.hpp"
#include "tests/custom/kernels.hpp"

namespace deltatune::custom {
namespace {

Resources row_for(int sm, const std::vector<Resources>& rows) {
  return *std::ranges::find(rows, sm, &Resources::sm);
}

TEST_F(OwnKernel, IsCompiledForEveryGenerationWithCudasHeadersAndNoCard) {
  kernel.name = "spiller<TYPE>";
  kernel.knobs = {{"TYPE", {"half"}}, {"HELD", {64}}};
  kernel.launch = [](const Config&) { return Launch{.shared_bytes = 60 << 10}; };
  kernel.compiler_options = {"--maxrregcount=32", "-std=c++17"};
  kernel.source = R"(
      #include <cuda_fp16.h>
      #include <stdint.h>
      __global__ void other(int* out) { __shared__ int room[1000]; room[*out] = 1; *out = room[0]; }
      template <class T> __global__ void spiller(volatile float* data, const T* scale, uint32_t at) {
        __shared__ float room[256];
        float held[HELD];
        _Pragma("unroll") for (int i = 0; i < HELD; ++i) held[i] = data[i + threadIdx.x];
        room[at] = __half2float(*scale);
        __syncthreads();
        _Pragma("unroll") for (int i = 0; i < HELD; ++i) data[i] = held[i] * room[i];
      })";
  const std::vector<Resources> rows = compile(kernel);
  ASSERT_EQ(rows.size(), known_generations.size());
  for (const Resources& row : rows) {
    if (row.sm < 75 && row.problem.find("install NVRTC 12.9") != std::string::npos) continue;
    EXPECT_EQ(row.registers, 32) << row.sm << row.problem;
    EXPECT_GT(row.spill_bytes, 0) << row.sm;
    EXPECT_EQ(row.shared_bytes, 61 << 10) << row.sm;
    EXPECT_EQ(row.problem, row.sm < 70 ? "a block may have 49152 bytes of shared memory" : "");
  }
}

TEST_F(OwnKernel, FindsEachHeaderBesideTheOneThatIncludesIt) {
  std::filesystem::create_directory(sandbox.path("parts"));
  sandbox.write("parts/outer.cuh", "#include \"inner.cuh\"\n");
  sandbox.write("parts/inner.cuh", "__global__ void doubling() {}\n");
  kernel.source.clear();
  kernel.file = sandbox.write("main.cu", "#include \"parts/outer.cuh\"\n");
  EXPECT_EQ(row_for(90, compile(kernel)).problem, "");

  sandbox.write("parts/inner.cuh", "#error no longer what the cache has\n");
  EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { compile(kernel); }), HasSubstr("no longer what"));
}

TEST_F(OwnKernel, ShowsTheCompilersFirstErrorAtItsOwnLine) {
  kernel.source.clear();
  kernel.file =
      sandbox.write("broken.cu", "__global__ void doubling() {\n  first_mistake();\n  second_mistake();\n}");
  const auto failure = [&] { return failure_of(ErrorKind::bad_input, [&] { compile(kernel); }); };
  EXPECT_THAT(failure(), AllOf(HasSubstr("broken.cu(2): error"), HasSubstr("first_mistake"),
                               testing::Not(HasSubstr("second"))));

  sandbox.write("broken.cu", "__global__ void dubling() {}");
  EXPECT_THAT(failure(), HasSubstr("\"doubling\" is undefined"));

  sandbox.write("broken.cu",
                "__global__ void doubling() { static_assert(__CUDA_ARCH__ >= 800, \"too old\"); }");
  const std::vector<Resources> rows = compile(kernel);
  EXPECT_THAT(row_for(75, rows).problem, HasSubstr("too old"));
  EXPECT_EQ(row_for(80, rows).problem, "");
}

TEST_F(OwnKernel, IsFoundInAProfileOfVersionOne) {
  const std::string fixture = DELTATUNE_TEST_DATA "/kernels/version-1.json";
  std::vector<Resources> rows = compile({.name = "saxpy", .size = {100'000}}, fixture);
  EXPECT_EQ(rows.size(), known_generations.size() + 1);
  std::erase_if(rows, [](const Resources& row) { return row.sm != 90; });
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].config.describe(), "block_size_x=64 per_thread=1");
  EXPECT_EQ(rows[1].config.describe(), "block_size_x=1024 per_thread=4");
  EXPECT_GT(rows[1].registers, 0);
  EXPECT_THAT(sandbox.run({"deltatune", "profile", "show", fixture}).out,
              HasSubstr("saxpy/100000 on Fake card"));
}

}  // namespace
}  // namespace deltatune::custom
