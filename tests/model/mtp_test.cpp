#include "runtime/model/mtp.hpp"

#include "tests/model/gguf_file_test.hpp"
#include "tests/model/tiny_mtp.hpp"

namespace deltatune {
namespace {

Checkpoint with_block(const std::string& model, const std::string& draft_model = "") {
  return with_mtp_block(open_checkpoint(model), model, draft_model);
}

class MtpGguf : public GgufFile {
 protected:
  MtpGguf() { draft = GgufDraft::read(grouped_gguf); }

  /// Moves the block into a file of its own, as the converter's --mtp does.
  GgufDraft take_block() {
    GgufDraft block = draft;
    std::erase_if(block.tensors, [](const auto& entry) { return entry.first < "blk.4."; });
    std::erase_if(draft.tensors, [](const auto& entry) { return entry.first.starts_with("blk.4."); });
    return block;
  }

  const MtpBlock own = with_block(grouped_gguf).mtp.value();
};

TEST_F(MtpGguf, ComesFromTheModelsFileOneBesideItOrOneThatIsNamed) {
  EXPECT_EQ(own.types.in, WeightType::q4_k);
  EXPECT_EQ(own.types.layer.value().down, WeightType::q6_k);
  const std::string block = take_block().bytes();
  const std::string model = written();
  EXPECT_TRUE(refuses([&] { with_block(model); }, {"no MTP block", "nextn.eh_proj", "--draft-model"}));
  EXPECT_EQ(with_block(model, box.write("block.gguf", block)).mtp->norm.values(), own.norm.values());

  box.write("mtp-broken.gguf", "GGUF");
  box.write("MTP-Other-Q8_0.gguf", block);
  EXPECT_EQ(with_block(model).mtp->in.values(), own.in.values());
  EXPECT_EQ(with_mtp_block(read_shape(model), model, "").mtp, own.types);
}

TEST_F(MtpGguf, IsRefusedIfItIsNotWholeOrAnotherModels) {
  const std::string block = box.write("block.gguf", take_block().bytes());
  EXPECT_TRUE(refuses([&] { with_block(DELTATUNE_TEST_DATA "/odd-model", block); },
                      {"block.gguf is for another model", "1024 rows of 256"}));
  EXPECT_TRUE(
      refuses([&] { with_block(grouped_gguf, box.path("none.gguf")); }, {"draft model", "none.gguf"}));

  draft = GgufDraft::read(grouped_gguf);
  draft.tensors.erase("blk.4.attn_q_norm.weight");
  EXPECT_FALSE(open_checkpoint(written()).mtp);
  EXPECT_TRUE(refuses([&] { with_block(written()); }, {"blk.4.attn_q_norm.weight is missing"}));
}

TEST(MtpSafetensors, MustBeDeclaredAndWhole) {
  Sandbox box;
  const std::string model = write_tiny_mtp(box);
  EXPECT_EQ(with_block(model).mtp->in.columns, 512);
  EXPECT_EQ(with_block(model).shape.kv_layers(), 2);

  Json index = read_json(model + "/model.safetensors.index.json");
  index["weight_map"].erase("mtp.norm.weight");
  box.write("tiny-mtp/model.safetensors.index.json", index.dump());
  EXPECT_TRUE(refuses([&] { with_mtp_block(read_shape(model), model, ""); }, {"mtp.norm.weight is missing"}));

  std::filesystem::remove(model + "/model.safetensors.index.json");
  EXPECT_TRUE(with_mtp_block(read_shape(model), model, "").mtp) << "a config alone is enough to build for";
  EXPECT_TRUE(refuses([&] { with_block(DELTATUNE_TEST_DATA "/tiny-model"); }, {"mtp_num_hidden_layers"}));
}

TEST(MtpRandom, IsStoredAsTheLastAttentionLayer) {
  const ModelShape shape = with_mtp_block(read_shape("9B:Q4_K_M"), "9B:Q4_K_M", "");
  EXPECT_EQ(shape.types_of(32), shape.types_of(31));
  EXPECT_EQ(shape.mtp->in, WeightType::q4_k);
}

}  // namespace
}  // namespace deltatune
