// The real compiler on the real kernels, for every generation that the NVRTC at hand covers.
#include <gmock/gmock.h>

#include <cstdlib>
#include <set>

#include "kernels/quant/launch.hpp"
#include "runtime/engine/engine.hpp"
#include "runtime/jit/compiler.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/ops/catalog.hpp"
#include "runtime/ops/moe/moe.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Every operation in 16 bits, a projection in the commonest quantised type, and the 8-bit cache.
std::vector<Task> tasks_of_the_registry() {
  std::vector<Task> tasks{{Operation::mlp_down, {WeightType::q4_k, 0, 8}},
                          {Operation::attention, {.kv_bits = 8}},
                          {Operation::step, {.kv_bits = 8}}};
  for (const OperationRecord& record : all_operations) tasks.push_back({record.operation});
  tasks.push_back({Operation::experts, expert_part(released_shape("35B-A3B:Q4_K_M").value(), 0)});
  return tasks;
}

/// Of the lengths at which a variant can run, the longest, and one token if it is the default there.
std::vector<Problem> sizes_for(const Variant& variant, const Task& task, const Target& target) {
  const bool needs_experts = record_of(task.operation).place == OperationRecord::Place::expert_layers;
  const ModelShape shape = released_shape(needs_experts ? "35B-A3B" : "0.8B").value();
  std::vector<Problem> sizes;
  for (const int tokens : {8192, 128, 8, 1}) {
    const Problem size{shape, target, Key::of(task, tokens, typical_context(tokens, 0))};
    if (variant.fit(size) == Variant::Fit::none) continue;
    if (sizes.empty() || (tokens == 1 && default_choice(size).variant == variant.name()))
      sizes.push_back(size);
  }
  return sizes;
}

void expect_no_spills(const KernelSpec& kernel, const Binary& binary) {
  EXPECT_EQ(binary.spill_bytes(), 0) << kernel.label();
  EXPECT_EQ(binary.stack_bytes(), 0) << kernel.label();
}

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
      EXPECT_EQ(binary.code.find("__cuda_syscall"), std::string::npos)
          << list[i].label() << " makes a system call, for which the driver keeps gigabytes";
      inspect(list[i], binary);
    });
  }

  [[nodiscard]] Problem problem(const Key& key) const { return {shape_, target_, key}; }

  /// Each variant as it prefers to run.
  [[nodiscard]] std::set<KernelSpec> kernels_of_every_variant(const std::vector<Task>& tasks) const {
    std::set<KernelSpec> kernels;
    for (const Task& task : tasks) {
      for (const VariantPointer& variant : variants_of(task)) {
        for (const Problem& size : sizes_for(*variant, task, target_)) {
          const Choice choice = preferred_choice(size, *variant);
          EXPECT_EQ(objection_to(size, choice), std::nullopt) << name_of(task);
          kernels.merge(dry_run_of(size, choice).kernels);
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

std::vector<Task> tasks_of_every_weight_type() {
  std::vector<Task> tasks;
  for (const WeightType type : all_weight_types) {
    if (!is_quantised(type)) continue;
    tasks.push_back({Operation::mlp_down, {type, 0, 8}});
    tasks.push_back({Operation::deltanet_in, {type, 8}});  // Too few rows for slabs.
  }
  return tasks;
}

TEST(Registry, HasNoVariantThatTheCompileTestsMiss) {
  std::map<const Variant*, bool> is_met;
  for (const std::vector<Task>& tasks : {tasks_of_the_registry(), tasks_of_every_weight_type()}) {
    for (const Task& task : tasks) {
      for (const VariantPointer& variant : variants_of(task)) {
        is_met[variant.get()] |= std::ranges::any_of(
            known_generations, [&](int sm) { return !sizes_for(*variant, task, target_for(sm)).empty(); });
      }
    }
  }
  for (const auto& [variant, met] : is_met) EXPECT_TRUE(met) << variant->name();
}

TEST_P(Generation, SlowCompilesEveryVariant) {
  compile(kernels_of_every_variant(tasks_of_the_registry()), [](const KernelSpec&, const Binary&) {});
}

TEST_P(Generation, SlowCompilesEveryVariantForEveryWeightType) {
  compile(kernels_of_every_variant(tasks_of_every_weight_type()), [](const KernelSpec&, const Binary&) {});
}

TEST_P(Generation, SlowSpillsInNoDefaultKernel) {
  std::set<KernelSpec> kernels;
  for (const char* size : {"0.8B", "27B", "27B:Q4_K_M"}) {
    for (const char* setting : {"kv_bits=16", "kv_bits=8"}) {
      const std::vector<KernelSpec> needed =
          kernels_needed({with_mtp_block(read_shape(size), size, ""), target_, {}, {setting}});
      kernels.insert(needed.begin(), needed.end());
    }
  }
  compile(kernels, expect_no_spills);
}

TEST_P(Generation, SlowSpillsInNoDefaultKernelOfTheExperts) {
  const std::vector<KernelSpec> of_cache = kernels_of_expert_cache(released_shape("35B-A3B").value());
  std::set<KernelSpec> kernels(of_cache.begin(), of_cache.end());
  for (const char* name : {"35B-A3B", "35B-A3B:Q4_K_M", "35B-A3B:Q8_0"}) {
    const ModelShape shape = released_shape(name).value();
    for (const Key& key : tuning_keys(shape)) {
      if (record_of(key.operation).place != OperationRecord::Place::expert_layers) continue;
      const Problem size{shape, target_, key};
      kernels.merge(dry_run_of(size, default_choice(size)).kernels);
    }
  }
  compile(kernels, expect_no_spills);
}

TEST_P(Generation, SlowSpillsInNoDefaultKernelOfAnyWeightType) {
  const ModelShape shape = released_shape("27B").value();
  std::set<KernelSpec> kernels;
  for (const WeightType type : all_weight_types) {
    if (!is_quantised(type)) continue;
    kernels.insert(spec_of(kernels::Repack{{Storage::slabs, static_cast<int>(type)}}));
    const Part part{type};
    for (const Key& key :
         {Key{Operation::mlp_up, 1, 0, part}, Key{Operation::mlp_down, 1, 0, part},
          Key{Operation::mlp_up, 64, 0, part}, Key{Operation::mlp_up, 512, 0, {type, 0, 8}}}) {
      const Problem size{shape, target_, key};
      kernels.merge(dry_run_of(size, default_choice(size)).kernels);
    }
  }
  compile(kernels, expect_no_spills);
}

// These hold most in registers, and how much depends on the model's widths.
TEST_P(Generation, SlowSpillsInNoStepOfAnyReleasedSize) {
  std::set<KernelSpec> kernels;
  Target without_tensor_cores = target_;
  without_tensor_cores.has_tensor_cores = false;
  const auto add_default = [&](const Problem& size) {
    kernels.merge(dry_run_of(size, default_choice(size)).kernels);
  };
  for (const char* name : {"0.8B", "2B", "4B", "9B", "27B"}) {
    for (const char* mix : {":Q4_K_M", ":Q8_0"}) {
      const ModelShape shape = released_shape(std::string(name) + mix).value();
      for (const auto& [task, runs] : tasks_of(shape)) {
        if (task.operation == Operation::mlp_down) add_default({shape, target_, Key::of(task, 1)});
      }
    }
    const ModelShape shape = released_shape(name).value();
    if (target_.sm <= 75) add_default({shape, without_tensor_cores, {Operation::deltanet, 128}});
    // Hopper's tunes have chosen this for a few tokens, where heads are grouped.
    if (target_.has_wgmma() && shape.value_heads > shape.key_heads)
      kernels.merge(
          dry_run_of({shape, target_, {Operation::deltanet, 8}}, {"recurrent", {{"j_splits", 4}}}).kernels);
  }
  compile(kernels, expect_no_spills);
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
