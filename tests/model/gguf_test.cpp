#include <gmock/gmock.h>

#include "deltatune/deltatune.hpp"
#include "runtime/model/layout.hpp"
#include "runtime/reference/cpu_backend.hpp"
#include "runtime/state/fingerprint.hpp"
#include "tests/api/models.hpp"
#include "tests/model/gguf_file_test.hpp"
#include "tests/reference/expected.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

class TinyGguf : public testing::TestWithParam<const char*> {
 protected:
  const Model model = on_cpu(GetParam());
};

INSTANTIATE_TEST_SUITE_P(, TinyGguf, testing::Values(grouped_gguf, every_type_gguf),
                         [](const auto& test) { return test.index == 0 ? "grouped" : "every_type"; });

TEST_P(TinyGguf, GivesTheExpectedLogitsAndTokens) {
  for (const ExpectedCase& expected : expected_cases(GetParam())) {
    Sequence sequence = prefilled(model, expected.ids);
    EXPECT_LE(relative_distance(sequence.logits(), expected.last_logits), 2e-4) << expected.ids.size();
    EXPECT_EQ(sequence.generate(static_cast<int>(expected.greedy_ids.size())), expected.greedy_ids);
  }
}

TEST_P(TinyGguf, HasItsTokenizer) {
  const Json texts = read_json(fs::path(GetParam()).replace_extension(".json")).at("texts");
  ASSERT_FALSE(texts.empty());
  for (const Json& entry : texts) {
    EXPECT_EQ(model.encode(entry["text"].get<std::string>()), entry["ids"].get<std::vector<Token>>())
        << entry;
  }
  const Json hard_cases = read_json(DELTATUNE_TEST_DATA "/text-cases.json").at("texts");
  for (const Json& entry : hard_cases) {
    EXPECT_EQ(model.encode(entry["text"].get<std::string>()), entry["ids"].get<std::vector<Token>>())
        << entry;
  }
  EXPECT_THAT(model.encode("<think></tool_response>"), testing::ElementsAre(1003, 1008));
  EXPECT_EQ(model.decode({353, 1003, 1009}), " return<think>");
  EXPECT_TRUE(model.is_end_token(1000) && model.is_end_token(1002) && !model.is_end_token(1001));
}

TEST_P(TinyGguf, RestoresItsOwnStatesOnly) {
  Sandbox box;
  const ExpectedCase expected = expected_cases(GetParam()).at(2);
  prefilled(model, {expected.ids.begin(), expected.ids.end() - 1}).save(box.path("state"));
  Sequence restored = on_cpu(GetParam()).start();
  restored.restore(box.path("state"));
  restored.append({expected.ids.back()});
  EXPECT_LE(relative_distance(restored.logits(), expected.last_logits), 2e-4);
  EXPECT_TRUE(refuses([&] { on_cpu(tiny_model).start().restore(box.path("state")); }, {"model"}));
}

TEST_P(TinyGguf, HasTheTypesThatItsShapeSays) {
  const Checkpoint opened = open_checkpoint(GetParam());
  EXPECT_EQ(read_shape(GetParam()), opened.shape);
  const Checkpoint laid_out = lay_out(opened.shape, "model.");
  const auto ours = tensors_of(opened), theirs = tensors_of(laid_out);
  for (std::size_t i = 0; i < ours.size(); ++i) EXPECT_EQ(ours[i]->type, theirs[i]->type) << ours[i]->name;
  EXPECT_EQ(opened.head.type, opened.shape.types.head);
}

std::span<const float> floats_in(const ArrayView& array) {
  std::size_t count = 1;
  for (const auto extent : array.extents) count *= extent;
  return {static_cast<const float*>(array.data), count};
}

TEST_F(GgufFile, RunsAsItsCheckpointDoesInEveryLayoutAndShowsHeadsInThatOrder) {
  const std::vector<Token> ids{3, 1, 4, 1, 5, 0, 2};
  const auto backend = make_cpu_backend(original);
  const auto expected = backend->start(8, nullptr);
  expected->append(ids);
  const auto expect_the_same = [&] {
    const Sequence sequence = prefilled(on_cpu(written()), ids);
    EXPECT_LE(relative_distance(sequence.logits(), expected->logits()), 1e-5);
    EXPECT_LE(relative_distance(floats_in(sequence.view().recurrent), expected->snapshot().recurrent), 1e-5);
    EXPECT_LE(relative_distance(floats_in(sequence.view().history), expected->snapshot().history), 1e-5);
  };
  expect_the_same();
  draft.stack("blk.1.attn_qkv_gate.weight", {"blk.1.attn_qkv.weight", "blk.1.attn_gate.weight"});
  draft.stack("blk.1.ssm_beta_alpha.weight", {"blk.1.ssm_beta.weight", "blk.1.ssm_alpha.weight"});
  expect_the_same();
  draft.stack("blk.0.attn_qkv.weight", {"blk.0.attn_q.weight", "blk.0.attn_k.weight", "blk.0.attn_v.weight"});
  expect_the_same();
}

TEST_F(GgufFile, RunsAsOllamaWritesIt) {
  const std::vector<float> logits = prefilled(on_cpu(written()), {3, 1, 4}).logits();
  draft.metadata.update({{"qwen35.attention.head_count_kv", {original.shape.kv_heads, 0}},
                         {"qwen35.rope.mrope_interleaved", true},
                         {"qwen35.ssm.v_head_reordered", true},
                         {"qwen35.vision.block_count", 1},
                         {"tokenizer.ggml.eos_token_ids", {2, 4}}});
  for (const char* name : {"blk.1.ssm_dt", "v.blk.0.attn_q.weight", "mtp.fc.weight"})
    draft.tensors[name] = draft.tensors.at("blk.1.ssm_dt.bias");
  draft.tensors.erase("blk.1.ssm_dt.bias");
  const Model blob = on_cpu(written("sha256-0123"));
  EXPECT_EQ(prefilled(blob, {3, 1, 4}).logits(), logits);
  EXPECT_TRUE(blob.is_end_token(4));
  draft.metadata["qwen35.ssm.v_head_reordered"] = false;
  EXPECT_FALSE(read_shape(written()).interleaved_heads);
}

TEST_F(GgufFile, WorksWithIdsWhenItHasNoTokenizer) {
  draft.metadata.update({{"tokenizer.ggml.model", "none"},
                         {"tokenizer.ggml.eos_token_id", 4},
                         {"tokenizer.ggml.eot_token_id", 2}});
  const Model model = on_cpu(written());
  EXPECT_FALSE(model.info().has_tokenizer);
  EXPECT_TRUE(model.is_end_token(4) && model.is_end_token(2) && !model.is_end_token(3));
  EXPECT_TRUE(refuses([&] { (void)model.encode("text"); }, {"no tokenizer"}));
}

TEST_F(GgufFile, FallsBackOnTheAttentionIntervalAndLeavesOutMtp) {
  draft = GgufDraft::read(grouped_gguf);
  draft.metadata.erase("qwen35.attention.recurrent_layers");
  EXPECT_EQ(read_shape(written()).layers, regular_layers(4, 4));
}

TEST_F(GgufFile, SplitsTextAsItsTokenizerIsNamed) {
  draft = GgufDraft::read(every_type_gguf);
  draft.metadata["tokenizer.ggml.tokens"][1009] = "xÌ";  // An x, and the first byte of a combining accent.
  draft.metadata["tokenizer.ggml.token_type"][1009] = 1;
  draft.metadata["tokenizer.ggml.merges"].push_back("x Ì");
  EXPECT_EQ(on_cpu(written()).encode("x\u0301").front(), 1009);
  draft.metadata["tokenizer.ggml.pre"] = "qwen2";
  EXPECT_EQ(on_cpu(written()).encode("x\u0301").size(), 3);
}

TEST_F(GgufFile, ComesInParts) {
  const std::string whole = Fingerprint(open_checkpoint(written("whole/a.gguf"))).whole();
  const auto parts = written_in_parts();
  EXPECT_EQ(Fingerprint(open_checkpoint(parts[0])).whole(), whole);
  EXPECT_EQ(Fingerprint(open_checkpoint(box.path(""))).whole(), whole);

  EXPECT_TRUE(is_refused(parts[1], {"part 2 of 3", "give the first, m-00001-of-00003.gguf"}));
  fs::rename(parts[0], box.path("renamed.gguf"));
  EXPECT_TRUE(is_refused(box.path("renamed.gguf"), {"part 1 of 3", "NAME-00001-of-00003.gguf"}));
  fs::rename(box.path("renamed.gguf"), parts[0]);
  fs::rename(parts[2], parts[1]);
  EXPECT_TRUE(is_refused(parts[0], {"m-00002-of-00003.gguf is not part 2"}));
  fs::remove(parts[1]);
  EXPECT_TRUE(is_refused(parts[0], {"part 2 of 3 is missing", "m-00002-of-00003.gguf"}));
  written_in_parts();
  fs::remove(parts[0]);
  EXPECT_TRUE(is_refused(box.path(""), {"m-00001-of-00003.gguf", "No such file"}));
}

TEST_F(GgufFile, IsFoundInItsFolder) {
  for (const char* name :
       {"mmproj-F16.gguf", "Model.mmproj-Q8_0.gguf", "mtp-Model.gguf", "dflash-Model.gguf", "._Model.gguf"})
    box.write(name, "");
  EXPECT_TRUE(is_refused(box.path(""), {"holds only", "mmproj-F16.gguf"}));
  fs::create_symlink(written("blobs/1a2b"), box.path("Model.GGUF"));
  EXPECT_EQ(read_shape(box.path("")).hidden, 8);
  EXPECT_EQ(read_shape(box.path("blobs/1a2b")).hidden, 8);
  fs::copy(fs::path(odd_model) / "config.json", box.path(""));
  EXPECT_EQ(read_shape(box.path("")).hidden, 8);
  box.write("Model-draft.gguf", GgufDraft{.metadata = {{"general.architecture", "eagle3"}}}.bytes());
  EXPECT_EQ(read_shape(box.path("")).hidden, 8);
  written("other.gguf");
  EXPECT_TRUE(is_refused(box.path(""), {"several models", "Model.GGUF, other.gguf"}));
  fs::copy(odd_model, box.path(""), fs::copy_options::skip_existing | fs::copy_options::recursive);
  EXPECT_EQ(open_checkpoint(box.path("")).shape, read_shape(odd_model));
}

}  // namespace
}  // namespace deltatune
