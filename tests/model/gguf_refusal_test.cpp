#include <cstring>

#include "runtime/model/gguf/file.hpp"
#include "tests/model/gguf_file_test.hpp"

namespace deltatune {
namespace {

using Changes = std::initializer_list<std::pair<const char*, const char*>>;

template <class Number>
std::string overwritten(std::string file, std::size_t at, Number number) {
  std::memcpy(&file.at(at), &number, sizeof number);
  return file;
}

class BadGguf : public GgufFile {
 protected:
  void expect_refusals(Changes changes) {
    const Json sound = draft.metadata;
    for (const auto& [change, word] : changes) {
      draft.metadata.merge_patch(Json::parse(change));
      EXPECT_TRUE(is_refused(written(), {"model.gguf", word})) << change;
      draft.metadata = sound;
    }
  }

  testing::AssertionResult are_refused(const std::string& bytes, std::string_view word) {
    return is_refused(box.write("model.gguf", bytes), {"model.gguf", word});
  }
};

TEST_F(BadGguf, IsTruncatedAnywhere) {
  const std::string file = draft.bytes();
  for (std::size_t size = 0; size < file.size(); size += 7) {
    ASSERT_TRUE(refuses([&] { parse_gguf(file.substr(0, size), "cut"); }, {"cut is truncated"})) << size;
  }
  const ProgramResult result = box.run({"deltatune", "run", "--device", "cpu", "--ids", "1", "--model",
                                        box.write("cut.gguf", file.substr(0, file.size() - 1))});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_NE(result.err.find("cut.gguf is truncated"), std::string::npos) << result.err;
}

TEST_F(BadGguf, IsAnotherFormatOrVersion) {
  EXPECT_TRUE(are_refused("<!DOCTYPE html>", "not 'GGUF'"));
  EXPECT_TRUE(are_refused("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"));
  EXPECT_TRUE(are_refused(overwritten(draft.bytes(), 4, 4), "version 4"));
  EXPECT_TRUE(are_refused(overwritten(draft.bytes(), 4, 3 << 24), "big-endian"));
}

TEST_F(BadGguf, HasCountsAndOffsetsPastItsEnd) {
  constexpr std::uint64_t huge = std::uint64_t{1} << 62;
  const std::string file = draft.bytes();
  const auto after = [&](std::string_view name) { return file.find(name) + name.size(); };
  EXPECT_TRUE(are_refused(overwritten(file, 8, huge), "tensors, which is past"));
  EXPECT_TRUE(are_refused(overwritten(file, 16, huge), "keys, which is past"));
  EXPECT_TRUE(are_refused(overwritten(file, 16, 5000), "keys, and the limit is 4096"));
  EXPECT_TRUE(are_refused(overwritten(file, 24, ~std::uint64_t{0}), "header goes on past"));
  EXPECT_TRUE(
      are_refused(overwritten(file, after("recurrent_layers") + 8, huge), "entries in qwen35.attention"));
  EXPECT_TRUE(are_refused(overwritten(file, after("block_count"), 77), "unknown value type 77"));

  const std::size_t dimensions = after("token_embd.weight"), offset = dimensions + 24;
  EXPECT_TRUE(are_refused(overwritten(file, dimensions, 1 << 30), "dimensions"));
  EXPECT_TRUE(are_refused(overwritten(file, dimensions + 12, huge), "a dimension of"));
  EXPECT_TRUE(are_refused(overwritten(file, offset, ~std::uint64_t{31}), "the data ends at"));
  EXPECT_TRUE(are_refused(overwritten(file, offset, 0), "overlaps"));
}

TEST_F(BadGguf, DescribesAnotherModel) {
  expect_refusals({{R"({"general.architecture": "qwen35moe"})", "qwen35moe.embedding_length is missing"},
                   {R"({"qwen35.expert_count": 256})", "qwen35moe"},
                   {R"({"general.architecture": "llama"})", "llama"},
                   {R"({"general.architecture": null})", "general.architecture"},
                   {R"({"general.architecture": "clip"})", "vision"},
                   {R"({"general.type": "adapter"})", "LoRA"},
                   {R"({"general.alignment": 24})", "power of two"},
                   {R"({"qwen35.rope.scaling.type": "yarn"})", "yarn"},
                   {R"({"qwen35.rope.scaling.factor": 4.0})", "scaling.factor"},
                   {R"({"prism.hadamard.version": 1})", "prism.hadamard.version"},
                   {R"({"qwen35.attention.sliding_window": 64})", "sliding_window"},
                   {R"({"qwen35.attention.head_count_kv": [1, 1]})", "0 for the others"},
                   {R"({"qwen35.block_count": 2000000000})", "block_count"},
                   {R"({"qwen35.nextn_predict_layers": 2})", "nextn_predict_layers"},
                   {R"({"qwen35.attention.recurrent_layers": [true]})", "each of 2 blocks"},
                   {R"({"qwen35.attention.value_length": 8})", "value_length"},
                   {R"({"qwen35.ssm.group_count": 4})", "multiple"},
                   {R"({"qwen35.ssm.inner_size": 20})", "inner_size"},
                   {R"({"qwen35.embedding_length": null})", "embedding_length is missing"},
                   {R"({"qwen35.feed_forward_length": 5})", "ffn_gate.weight has 4 rows of 8"}});
}

TEST_F(BadGguf, HasWrongTensors) {
  auto& down = draft.tensors.at("blk.1.ffn_down.weight");
  down.type = 40;
  EXPECT_TRUE(are_refused(draft.bytes(), "ffn_down.weight has type 40 (NVFP4)"));
  down.type = static_cast<int>(WeightType::fp8);
  EXPECT_TRUE(are_refused(draft.bytes(), "ffn_down.weight has type 256"));
  down.type = 8;
  EXPECT_TRUE(are_refused(draft.bytes(), "not whole blocks of q8_0"));
  down.type = 0;
  draft.tensors["blk.1.ssm_a"].bytes = overwritten(draft.tensors["blk.1.ssm_a"].bytes, 0, 0.5F);
  EXPECT_TRUE(are_refused(draft.bytes(), "ssm_a holds 0.5"));
  draft.tensors["blk.0.attn_q.bias"] = down;
  EXPECT_TRUE(are_refused(draft.bytes(), "blk.0.attn_q.bias is no part"));
  draft.tensors.erase("blk.1.ssm_beta.weight");
  EXPECT_TRUE(are_refused(draft.bytes(), "blk.1.ssm_beta.weight is missing"));
}

TEST_F(BadGguf, HoldsOnlyTheMtpBlock) {
  draft = GgufDraft::read(grouped_gguf);
  std::erase_if(draft.tensors, [](const auto& entry) { return entry.first < "blk.4."; });
  EXPECT_TRUE(are_refused(draft.bytes(), "(MTP) block, not a model"));
}

TEST_F(BadGguf, HasAnotherTokenizer) {
  draft.metadata.update(small_tokenizer_metadata());
  EXPECT_EQ(open_checkpoint(written()).read_tokenizer_files().tokenizer->encode("ab<e>a"),
            (std::vector{2, 3, 0}));
  expect_refusals({{R"({"tokenizer.ggml.model": "llama"})", "llama"},
                   {R"({"tokenizer.ggml.pre": "tekken"})", "tekken"},
                   {R"({"tokenizer.ggml.add_bos_token": true})", "add_bos_token"},
                   {R"({"tokenizer.ggml.token_type": [1, 1]})", "each of 5 tokens"},
                   {R"({"tokenizer.ggml.token_type": [1, 1, 1, 6, 5]})", "token_type 6"},
                   {R"({"tokenizer.ggml.merges": ["ab"]})", "merge 'ab'"},
                   {R"({"tokenizer.ggml.merges": ["b a"]})", "needs the token"},
                   {R"({"tokenizer.ggml.merges": null})", "merges is missing"}});
}

}  // namespace
}  // namespace deltatune
