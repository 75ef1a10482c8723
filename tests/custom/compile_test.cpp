#include "runtime/custom/function.hpp"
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

TEST_F(OwnKernel, IsCompiledAgainAfterAnEditToAnyHeaderThatItReads) {
  const std::string header = sandbox.path("width.cuh"), folder = "-I" + sandbox.path("");
  const std::string body =
      "__global__ void doubling(float* y) { __shared__ float s[W]; s[threadIdx.x] = *y; __syncthreads(); *y "
      "= s[3]; }";
  const std::vector<std::pair<std::string, std::vector<std::string>>> routes{
      {"", {"--pre-include=" + header}},
      {"", {"-include", "width.cuh", folder}},
      {"#include \"" + header + "\"\n# /**/ include <width.cuh>\n", {folder}},
      {"#define H \"width.cuh\"\n#include H\n", {folder}},
      {"#include H\n", {"-DH=<width.cuh>", folder}},
      {"#if __has_include(\"width.cuh\")\n#include \"width.cuh\"\n#endif\n", {folder}}};
  for (const auto& [prefix, flags] : routes) {
    kernel.source = prefix + body;
    kernel.compiler_options = flags;
    for (const int width : {16, 64}) {
      sandbox.write("width.cuh", fmt::format("#pragma once\nconstexpr int W = {};\n", width));
      const Source source = read_source(kernel);
      const Program program = program_of(source, instance_of(kernel, source, {{{"BLOCK", 32}}}));
      EXPECT_EQ(Compiler({.architecture = {80}}).binary_of(program).static_shared_bytes(), 4 * width)
          << prefix;
    }
  }
}

TEST_F(OwnKernel, MayIncludeCubWholeSlow) {
  const Program program{R"(#include <cub/cub.cuh>
      __global__ void sum(float* y) { *y = cub::BlockReduce<float, 128>().Sum(y[threadIdx.x]); })",
                        "sum"};
  const std::string failure =
      failure_of(ErrorKind::bad_input, [&] { Compiler({.architecture = {80}}).binary_of(program); });
  if (failure.find("cannot open source file") != std::string::npos) GTEST_SKIP() << "this toolkit has no CUB";
  EXPECT_EQ(failure, "no error");
}

TEST_F(OwnKernel, IsReportedWhereItCouldNotLaunch) {
  const auto problem = [&](const Launch& launch, int sm = 80) {
    kernel.launch = [=](const Config&) { return launch; };
    return row_for(sm, compile(kernel)).problem;
  };
  kernel.source = "__global__ void __launch_bounds__(128) doubling() {}";
  EXPECT_EQ(problem({.block = {128}}), "");
  EXPECT_EQ(problem({.block = {64, 4}}, 120), "its __launch_bounds__ allow 128 threads, not 256");
  EXPECT_THAT(problem({.block = {1, 1, 65}}), HasSubstr("not 1x1x65"));
  EXPECT_THAT(problem({.grid = {1, 65536}}), HasSubstr("not 1x65536x1"));
  EXPECT_EQ(problem({.grid = {4}, .cluster = {2}}), "clusters need sm_90 or later");
  EXPECT_EQ(problem({.grid = {4}, .cluster = {2}}, 90), "");
  EXPECT_THAT(problem({.grid = {3}, .cluster = {2}}, 90), HasSubstr("not whole clusters"));

  const Binary hungry{.log = "Used 65 registers"};
  EXPECT_EQ(obstacle_to({.block = {896}}, hungry, 80), std::nullopt);
  EXPECT_EQ(obstacle_to({.block = {897}}, hungry, 80),
            "with 65 registers a block may have 896 threads, not 897");
}

TEST_F(OwnKernel, ReachesTheInstructionsThatOnlyOneGenerationHas) {
  kernel.compiler_options = {"-arch=sm_100a"};
  kernel.source = R"cuda(__global__ void doubling(unsigned short* y, float a) {
      asm("{.reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, %1, %1; cvt.u16.u8 %0, t;}" : "=h"(*y) : "f"(a));
    })cuda";
  for (const Resources& row : compile(kernel)) EXPECT_EQ(row.problem.empty(), row.sm >= 100) << row.problem;
}

TEST_F(OwnKernel, IsBuiltIntoABundleForGenerationsThatItWasNotTunedOn) {
  const std::string profile = DELTATUNE_TEST_DATA "/kernels/version-1.json";
  const ProgramResult built = sandbox.run({"deltatune", "build", "--arch", "sm_80,sm_90,sm_120", "--json",
                                           "--profile", profile, "--out", sandbox.path("bundle")});
  ASSERT_EQ(built.exit_code, 0) << built.err;
  std::vector<std::string> targets;
  for (const Json& row : Json::parse(built.out)) targets.push_back(row.at("arch"));
  EXPECT_THAT(targets, testing::ElementsAre("sm_80", "sm_90", "sm_90", "sm_120", "sm_121"));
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
