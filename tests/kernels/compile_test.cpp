// The real compiler on the real kernels, for every generation that the NVRTC at hand covers.
#include <gmock/gmock.h>

#include <cstdlib>
#include <set>

#include "runtime/engine/engine.hpp"
#include "runtime/jit/compiler.hpp"
#include "runtime/ops/catalog.hpp"
#include "runtime/ops/variant.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

using testing::HasSubstr;
using testing::Not;

class Generation : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    try {
      compiler_.emplace(options({GetParam()}));
    } catch (const Error& error) {
      if (std::getenv("DELTATUNE_REQUIRE_ALL_TARGETS") == nullptr) GTEST_SKIP() << error.what();
      throw;
    }
  }

  static CompilerOptions options(const Architecture& architecture) {
    return {.architecture = architecture, .cache = DELTATUNE_KERNEL_CACHE};
  }

  /// Calls `inspect(kernel, binary)` for each.
  template <class Inspect>
  void compile(const std::set<KernelSpec>& kernels, Inspect inspect) {
    const std::vector<KernelSpec> list(kernels.begin(), kernels.end());
    ASSERT_FALSE(list.empty());
    parallel_for(list.size(), [&](std::size_t i) {
      const Binary binary = compiler_->binary(list[i]);
      EXPECT_GT(binary.registers(), 0) << list[i].label();
      EXPECT_THAT(binary.log, Not(HasSubstr("): warning"))) << list[i].label();
      EXPECT_THAT(binary.log, Not(HasSubstr("(C75"))) << list[i].label() << " stalls its wgmma";
      inspect(list[i], binary);
    });
  }

  [[nodiscard]] Problem problem(const Key& key) const { return {shape_, target_, key}; }

  /// Each variant as it prefers to run, at the sizes that differ most.
  [[nodiscard]] std::set<KernelSpec> kernels_of_every_variant() const {
    std::set<KernelSpec> kernels;
    for (const Operation operation : {Operation::deltanet, Operation::attention, Operation::mlp_up}) {
      for (const int tokens : {1, 8192}) {
        const Problem size = problem({operation, tokens, typical_context(tokens, 0)});
        for (const VariantPointer& variant : variants_of({operation})) {
          if (variant->fit(size) == Variant::Fit::none) continue;
          const Choice choice = preferred_choice(size, *variant);
          EXPECT_EQ(objection_to(size, choice), std::nullopt);
          if (tokens > 1 || choice == default_choice(size)) kernels.merge(survey_of(size, choice).kernels);
        }
      }
    }
    return kernels;
  }

  ModelShape shape_ = released_shape("0.8B").value();
  Target target_ = target_for(GetParam());

 private:
  std::optional<Compiler> compiler_;
};

TEST_P(Generation, CompilesEveryVariant) {
  compile(kernels_of_every_variant(), [](const KernelSpec&, const Binary&) {});
}

TEST_P(Generation, SlowSpillsInNoDefaultKernel) {
  std::set<KernelSpec> kernels;
  for (const char* size : {"0.8B", "27B", "27B:Q4_K_M"}) {
    const std::vector<KernelSpec> needed = kernels_needed({released_shape(size).value(), target_});
    kernels.insert(needed.begin(), needed.end());
  }
  compile(kernels, [](const KernelSpec& kernel, const Binary& binary) {
    EXPECT_EQ(binary.spill_bytes(), 0) << kernel.label();
    EXPECT_EQ(binary.stack_bytes(), 0) << kernel.label();
  });
}

TEST_P(Generation, SlowUsesTensorCoresByDefaultFromVoltaOn) {
  Compiler to_ptx(options({GetParam(), GetParam(), true}));
  for (const Operation operation : {Operation::deltanet, Operation::attention}) {
    const Problem size = problem({operation, 2048});
    std::string ptx;
    for (const KernelSpec& kernel : kernels_of(size, default_choice(size))) ptx += to_ptx.binary(kernel).code;
    const char* instruction = target_.has_wgmma() ? "wgmma.mma_async"
                              : target_.has_mma() ? "mma.sync.aligned.m16n8"
                                                  : "wmma.mma.sync";
    EXPECT_EQ(ptx.find(instruction) != std::string::npos, GetParam() >= 70) << name_of(operation);
  }
}

INSTANTIATE_TEST_SUITE_P(All, Generation, testing::ValuesIn(known_generations),
                         [](const auto& sm) { return fmt::format("sm{}", sm.param); });

}  // namespace
}  // namespace deltatune
