#include "runtime/model/checkpoint.hpp"

#include <cstring>

#include "runtime/model/config.hpp"
#include "runtime/model/folder.hpp"
#include "runtime/model/gguf/model.hpp"
#include "runtime/model/gguf/parts.hpp"
#include "runtime/model/layout.hpp"
#include "runtime/model/locate.hpp"
#include "runtime/model/shards.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

bool same_values(const Tensor& a, const Tensor& b) {
  return a.type == b.type && std::memcmp(a.data, b.data, bytes_of(a.type, a.size())) == 0;
}

Checkpoint open_safetensors(const fs::path& config_path) {
  const Folder folder(config_path.parent_path());
  const ModelConfig config = read_config(config_path);
  const auto shards = std::make_shared<Shards>(folder.path());
  const bool text_only = shards->contains("model.embed_tokens.weight");

  Checkpoint checkpoint = lay_out(config.shape, text_only ? "model." : "model.language_model.");
  for (Tensor* tensor : tensors_of(checkpoint)) shards->bind(*tensor);
  // As in transformers, a stored head that differs from the embedding wins over the config.
  if (checkpoint.shape.tied_head && shards->contains(checkpoint.head.name)) {
    shards->bind(checkpoint.head);
    checkpoint.shape.tied_head = same_values(checkpoint.head, checkpoint.embedding);
  }
  if (checkpoint.shape.tied_head) checkpoint.head = checkpoint.embedding;

  checkpoint.end_tokens = config.end_tokens;
  checkpoint.origin = folder.path();
  if (const auto file = folder.find("tokenizer.json")) {
    checkpoint.read_text_side = [file] { return TextSide{Tokenizer::load(*file)}; };
  }
  checkpoint.storage = shards;
  return checkpoint;
}

}  // namespace

ModelShape read_shape(const std::string& model) {
  const auto found = locate_model(model);
  if (const auto* path = std::get_if<ConfigPath>(&found)) return read_config(*path).shape;
  if (const auto* path = std::get_if<GgufPath>(&found)) return shape_of(open_gguf(*path));
  return std::get<ModelShape>(found);
}

Checkpoint open_checkpoint(const std::string& model) {
  const auto found = locate_model(model);
  if (const auto* path = std::get_if<ConfigPath>(&found)) return open_safetensors(*path);
  if (const auto* path = std::get_if<GgufPath>(&found)) return checkpoint_of(open_gguf(*path));
  return random_checkpoint(std::get<ModelShape>(found));
}

}  // namespace deltatune
