#include "runtime/ops/plan.hpp"

#include <gmock/gmock.h>

#include <set>

#include "runtime/engine/pass.hpp"
#include "runtime/engine/pass_dry_run.hpp"
#include "runtime/ops/catalog.hpp"
#include "tests/harness/failure.hpp"

namespace deltatune {
namespace {

using testing::HasSubstr;

ModelShape smallest() { return released_shape("0.8B").value(); }

std::string refusal_of(const std::vector<std::string>& settings, int sm = 90) {
  return failure_of(ErrorKind::bad_input, [&] { Plan(smallest(), target_for(sm), {}, settings); });
}

TEST(Lengths, ArePaddedLittleAndToFewValues) {
  std::set<int> values;
  for (int tokens = 1; tokens <= longest_slice; ++tokens) {
    const int rows = padded_rows(tokens);
    ASSERT_GE(rows, tokens);
    ASSERT_LT(rows - tokens, std::max(32, tokens / 16));
    ASSERT_EQ(padded_rows(rows), rows);
    values.insert(rows);
  }
  EXPECT_LE(values.size(), 104);
}

TEST(Generations, AreReadAsPeopleSpellThem) {
  for (const char* text : {"sm_86", "SM_86", "sm86", "86", "8.6", " 8.6 "})
    EXPECT_EQ(parse_generation(text), 86) << text;
  EXPECT_EQ(parse_generation("sm_90a"), 90);
  EXPECT_EQ(parse_generation("12.0"), 120);
  for (const char* text : {"", "sm_", "sm_52", "8.60", "86x"}) {
    EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { parse_generation(text); }),
                HasSubstr("choose from sm_60"))
        << text;
  }
}

TEST(Catalog, GivesEveryGenerationValidDefaultsAndSomethingToTune) {
  for (const char* size : {"0.8B", "27B", "27B:Q4_K_M"}) {
    const ModelShape shape = released_shape(size).value();
    for (const int sm : known_generations) {
      for (const Key& key : tuning_keys(shape)) {
        const Problem problem{shape, target_for(sm), key};
        EXPECT_EQ(objection_to(problem, default_choice(problem)), std::nullopt) << size << " on sm_" << sm;
        if (key.tokens == 512) {
          EXPECT_GE(candidates(problem).size(), 2) << name_of(key.operation) << " on sm_" << sm;
        }
      }
    }
  }
}

TEST(Catalog, PrunesWhatDoesNotFitBeforeCompiling) {
  const Choice large{"scalar", {{"chunk", 64}, {"j_splits", 8}}};
  const Key key{Operation::deltanet, 512};
  EXPECT_EQ(objection_to({smallest(), target_for(90), key}, large), std::nullopt);
  EXPECT_THAT(objection_to({smallest(), target_for(61), key}, large).value_or(""),
              HasSubstr("sm_61 has 49152"));
  EXPECT_THAT(candidates({smallest(), target_for(61), key}), testing::Not(testing::Contains(large)));
}

TEST(Catalog, SweepsScalarMixersOnlyWithoutTensorCores) {
  const auto has_scalar = testing::Contains(testing::Field(&Choice::variant, "scalar"));
  for (const Operation operation : {Operation::deltanet, Operation::attention}) {
    Target target = target_for(75);
    EXPECT_THAT(candidates({smallest(), target, {operation, 512}}), testing::Not(has_scalar));
    target.has_tensor_cores = false;
    EXPECT_THAT(candidates({smallest(), target, {operation, 512}}), has_scalar);
  }
}

TEST(Catalog, GivesCardsWithoutTensorCoresDefaultsThatUseNone) {
  Target target = target_for(75);
  target.has_tensor_cores = false;
  for (const char* size : {"0.8B", "9B:Q4_K_M"}) {
    const ModelShape shape = released_shape(size).value();
    for (const Key& key : tuning_keys(shape)) {
      EXPECT_THAT(default_choice({shape, target, key}).variant,
                  testing::Not(testing::AnyOf(HasSubstr("mma"), "one_row")));
    }
  }
}

TEST(Plans, GiveShortPromptsThreeBucketsOfContext) {
  const Plan plan(smallest(), target_for(86));
  const auto context_for = [&](int tokens, int context) {
    return plan.bucket({Operation::attention, tokens, context}).context;
  };
  EXPECT_EQ(context_for(128, 511), 0);
  EXPECT_EQ(context_for(128, 512), 2048);
  EXPECT_EQ(context_for(128, 4095), 2048);
  EXPECT_EQ(context_for(128, 4096), 16384);
  EXPECT_EQ(context_for(1, 3000), 1024);
  EXPECT_EQ(context_for(2048, 3000), 0);
  EXPECT_GT(value_of(plan.choose({Operation::attention, 32, 2048}).knobs, "key_splits"), 1);
}

TEST(Plans, TakeTheNearestBucketOfTheSameKind) {
  const Choice rows{"warp_per_row", {{"key_splits", 2}}};
  const Plan plan(smallest(), target_for(86), {{{Operation::attention, 512, 16384}, rows}});
  EXPECT_EQ(plan.choose({Operation::attention, 544, 5000}), rows);
  EXPECT_NE(plan.choose({Operation::attention, 544, 4000}), rows);
  EXPECT_NE(plan.choose({Operation::attention, 896, 5000}), rows);
  EXPECT_EQ(plan.bucket({Operation::deltanet, 16}).tokens, 8);
  EXPECT_EQ(plan.bucket({Operation::deltanet, 1, 0, {}, 48}).sequences, 64);
  EXPECT_EQ(plan.entries_used(), 1);
  EXPECT_EQ(plan.entries_needed(), tuning_keys(smallest()).size());
}

TEST(Plans, KeepAnAlgorithmOnlyWhereItsTilesStillFit) {
  const Choice tuned{"cublaslt", {}, "42"};
  const Plan plan(smallest(), target_for(90),
                  {{{Operation::mlp_down, 2048}, tuned}, {{Operation::mlp_down, 8192}, tuned}});
  EXPECT_EQ(plan.choose({Operation::mlp_down, 2048}), tuned);
  EXPECT_EQ(plan.choose({Operation::mlp_down, 16384}), tuned);
  EXPECT_EQ(plan.choose({Operation::mlp_down, 2176}).algorithm, "");
}

TEST(Plans, IgnoreChoicesThatCannotRun) {
  const Key key{Operation::deltanet, 512};
  const Plan plan(smallest(), target_for(61),
                  {{key, {"wmma", {{"chunk", 16}, {"j_splits", 4}}}},
                   {{Operation::mlp_up, 512}, {"cublaslt", {{"x", 1}}}}});
  EXPECT_EQ(plan.entries_used(), 0);
  EXPECT_EQ(plan.choose(key).variant, "recurrent");
}

TEST(Plans, TakeAPersistentStepByDefaultOnHopper) {
  const auto step_with = [](const std::vector<std::string>& settings) {
    return Plan(smallest(), target_for(90), {}, settings).choose({Operation::step, 1}).variant;
  };
  EXPECT_EQ(step_with({}), "persistent");
  EXPECT_EQ(step_with({"mlp_up.variant=cublaslt"}), "parts");
}

TEST(Plans, GiveUpAFusionForASettingOfItsParts) {
  const Key lone_step{Operation::step, 1};
  const Choice fused = Plan(smallest(), target_for(90), {}, {"step.variant=persistent"}).choose(lone_step);
  const auto step_with = [&](const std::vector<std::string>& settings) {
    return Plan(smallest(), target_for(90), {{lone_step, fused}}, settings).choose(lone_step).variant;
  };
  EXPECT_EQ(step_with({}), "persistent");
  EXPECT_EQ(step_with({"mlp_up.variant=cublaslt"}), "parts");
  EXPECT_EQ(step_with({"mlp_up.variant=wgmma"}), "persistent") << "that cannot run on one token";
  EXPECT_EQ(step_with({"mlp_up.variant=cublaslt", "step.variant=persistent"}), "persistent");
}

TEST(Plans, FollowSettingsWhereverTheyCanRun) {
  const Plan plan(smallest(), target_for(90), {},
                  {"chunk=32", "deltanet.variant=wmma", "slice_tokens=64", "slice_tokens=512"});
  EXPECT_EQ(describe(plan.choose({Operation::deltanet, 2048})), "wmma chunk=32 j_splits=4");
  EXPECT_EQ(plan.choose({Operation::attention, 2048}).variant, "wgmma");
  EXPECT_EQ(plan.slice_tokens(), 512);
}

TEST(Plans, FollowSettingsInEveryProductOfAPass) {
  const Plan plan(smallest(), target_for(80), {}, {"variant=gemm_ex"});
  const ModelWeights weights = stand_in_weights(plan.shape()).weights;
  DryRun dry_run;
  Scratch nowhere = dry_run.scratch();
  kernels::SequenceInfo prompt{.tokens = 128};
  const BatchShape batch_shape = BatchShape::of({&prompt, 1}, {});
  PassHeader header(batch_shape, nowhere);
  header.infos = &prompt;
  enqueue_pass({dry_run, plan}, {weights, 0, nullptr, nowhere}, batch_shape, header, header);
  EXPECT_THAT(dry_run.products, testing::Not(testing::IsEmpty()));
  EXPECT_THAT(dry_run.products,
              testing::Each(testing::Field(&GemmCall::library, GemmCall::Library::gemm_ex)));
}

TEST(Plans, RefuseSettingsThatCanRunNowhere) {
  EXPECT_THAT(refusal_of({"chunk"}), HasSubstr("should look like"));
  EXPECT_THAT(refusal_of({"delta.chunk=32"}), HasSubstr("names no operation"));
  EXPECT_THAT(refusal_of({"chunk=32;"}), HasSubstr("whole number"));
  EXPECT_THAT(refusal_of({"deltanet.chunks=32"}), HasSubstr("have only chunk, j_splits"));
  EXPECT_THAT(refusal_of({"deltanet.j_splits=3"}), HasSubstr("is one of 1, 2, not 3"));
  EXPECT_THAT(refusal_of({"deltanet.variant=fast"}), HasSubstr("only step, wgmma"));
  EXPECT_THAT(refusal_of({"deltanet.variant=wmma"}, 61), HasSubstr("on sm_61"));
}

TEST(Plans, RoundActivationsToBytesOnlyOnPascalOrWhenAllowed) {
  const ModelShape shape = released_shape("0.8B:Q8_0").value();
  const Key key{Operation::mlp_up, 32, 0, {WeightType::q8_0}};
  const auto variant = [&](int sm, const std::vector<std::string>& settings, const TunedChoices& tuned = {}) {
    return Plan(shape, target_for(sm), tuned, settings).choose(key).variant;
  };
  EXPECT_EQ(variant(61, {}), "integer");
  EXPECT_NE(variant(61, {"activation_bits=16"}), "integer");
  EXPECT_NE(variant(86, {}), "integer");
  EXPECT_EQ(variant(86, {"activation_bits=8"}), "integer");

  const Key in_bytes = at_precision({.activation_bits = 8}, shape, key);
  const TunedChoices tuned{{in_bytes, completed({shape, target_for(90), in_bytes}, {"integer"})}};
  EXPECT_EQ(variant(90, {"activation_bits=8"}, tuned), "integer");
  EXPECT_NE(variant(90, {}, tuned), "integer");

  EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { variant(86, {"variant=integer"}); }),
              HasSubstr("need activation_bits=8"));
  EXPECT_THAT(refusal_of({"activation_bits=4"}), HasSubstr("8 or activation_bits=16"));
}

TEST(Plans, KeepTheChoicesOfEachCacheFormatApart) {
  const ModelShape shape = released_shape("0.8B").value();
  const Key plain{Operation::attention, 1, long_context},
      quantised = at_precision({.kv_bits = 8}, shape, plain);
  const auto entry = [&](const Key& key, const char* variant) {
    return std::pair(key, completed({shape, target_for(90), key}, {variant}));
  };
  const auto variant = [&](const std::vector<std::string>& settings, const TunedChoices& tuned) {
    return Plan(shape, target_for(90), tuned, settings).choose(plain).variant;
  };
  EXPECT_EQ(variant({"kv_bits=8"}, {entry(plain, "mma")}), "decode");
  EXPECT_EQ(variant({}, {entry(quantised, "mma")}), "wgmma");
  const TunedChoices both{entry(plain, "mma"), entry(quantised, "warp_per_row")};
  EXPECT_EQ(variant({"kv_bits=8"}, both), "warp_per_row");
  EXPECT_EQ(variant({"kv_bits=8", "kv_bits=16"}, both), "mma");

  EXPECT_EQ(parse_task("attention:kv8"), quantised.task());
  EXPECT_EQ(parse_task("deltanet:kv8"), std::nullopt);
  EXPECT_THAT(refusal_of({"kv_bits=4"}), HasSubstr("kv_bits=8 or kv_bits=16"));
  EXPECT_THAT(refusal_of({"attention.kv_bits=8"}), HasSubstr("kv_bits=8 or kv_bits=16"));
  EXPECT_THAT(refusal_of({"attention.variant=decode"}), HasSubstr("needs kv_bits=8"));
}

TEST(Tasks, AreNamedByTheirWeights) {
  for (const char* name :
       {"deltanet", "head:q6_k", "attention_in:q6_k:1024", "mlp_up:q4_k:a8", "mlp_up:half:512"})
    EXPECT_EQ(name_of(parse_task(name).value()), name);
  for (const char* name :
       {"", "deltanet:q4_k", "head:q9", "head:q4_k:", "head:q4_k:-8", "head:q4_k:a8:16", "head:half"})
    EXPECT_EQ(parse_task(name), std::nullopt) << name;
}

TEST(Tasks, CoverEveryMatrixOnce) {
  const auto weights_in = [](const char* size) {
    const ModelShape shape = released_shape(size).value();
    std::int64_t weights = 0;
    for (const auto& [task, runs] : tasks_of(shape)) {
      if (!is_projection(task.operation)) continue;
      const Projection projection = projection_of(shape, task);
      weights += std::int64_t{runs} * projection.inputs * projection.weight_rows();
    }
    return weights;
  };
  EXPECT_EQ(weights_in("9B:Q4_K_M"), weights_in("9B"));
}

TEST(Plans, RefuseShapesThatNoKernelCovers) {
  ModelShape shape = smallest();
  shape.attention_dim = 128;
  EXPECT_THAT(failure_of(ErrorKind::bad_input, [&] { Plan(shape, target_for(90)); }),
              HasSubstr("head_dim to be 256, and this model has 128"));
}

TEST(Scratch, IsBoundedAndGrowsNoFasterThanTheSlice) {
  for (const int sm : {61, 90}) {
    const auto bytes = [&](const char* setting) {
      return dry_run_passes({smallest(), target_for(sm), {}, {setting}}).scratch_bytes;
    };
    EXPECT_LT(bytes("slice_tokens=16384"), std::size_t{1} << 30);
    EXPECT_LE(bytes("slice_tokens=16384"), 2 * bytes("slice_tokens=8192"));
  }
}

}  // namespace
}  // namespace deltatune
