#include <gmock/gmock.h>

#include <cstdlib>
#include <optional>

#include "runtime/jit/compiler.hpp"
#include "runtime/sampling/device_sampler.hpp"

namespace deltatune {
namespace {

using SamplingKernels = testing::TestWithParam<int>;

TEST_P(SamplingKernels, SlowCompileWithoutSpills) {
  std::optional<Compiler> compiler;
  try {
    compiler.emplace(CompilerOptions{.architecture = {GetParam()}, .cache = DELTATUNE_KERNEL_CACHE});
  } catch (const Error& error) {
    if (std::getenv("DELTATUNE_REQUIRE_ALL_TARGETS") == nullptr) GTEST_SKIP() << error.what();
    throw;
  }
  for (const KernelSpec& kernel : device_sampler::kernels_needed(248320)) {
    SCOPED_TRACE(kernel.label());
    const Binary binary = compiler->binary(kernel);
    EXPECT_THAT(binary.log, testing::Not(testing::HasSubstr("): warning")));
    EXPECT_EQ(binary.spill_bytes(), 0);
    EXPECT_EQ(binary.stack_bytes(), 0);
    EXPECT_LE(kernel.shared_bytes, target_for(GetParam()).shared_bytes);
  }
}

INSTANTIATE_TEST_SUITE_P(Generations, SamplingKernels, testing::ValuesIn(known_generations),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace deltatune
