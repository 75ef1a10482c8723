#include "runtime/model/gguf/model.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/model/gguf/dimensions.hpp"
#include "runtime/model/gguf/tensors.hpp"
#include "runtime/model/gguf/tokenizer.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// Undoes what llama.cpp's converter did to a checkpoint, and keeps the small tensors that this changes.
class Unconverter {
 public:
  Unconverter(std::shared_ptr<const Gguf> gguf, ModelShape shape)
      : gguf_(std::move(gguf)), shape_(std::move(shape)) {}

  void restore(Checkpoint& model) {
    restore_norm(model.final_norm);
    for (LayerTensors& layer : model.layers) restore_layer(layer);
  }

  void restore(MtpBlock& block) {
    for (Tensor* norm : {&block.embedding_norm, &block.hidden_norm, &block.norm}) restore_norm(*norm);
    restore_layer(block.layer);
  }

 private:
  void restore_layer(LayerTensors& layer) {
    restore_norm(layer.mixer_norm);
    restore_norm(layer.mlp_norm);
    std::visit([&](auto& mixer) { restore_mixer(mixer); }, layer.mixer);
  }

  void restore_mixer(AttentionTensors& mixer) {
    restore_norm(mixer.query_norm);
    restore_norm(mixer.key_norm);
  }

  void restore_mixer(DeltaNetTensors& mixer) {
    for (Tensor* tensor : {&mixer.qkv, &mixer.z, &mixer.conv}) order_value_rows(*tensor, shape_.value_dim);
    for (Tensor* tensor : {&mixer.beta, &mixer.alpha}) order_value_rows(*tensor, 1);
    own(mixer.conv, mixer.conv.values());
    own(mixer.norm, mixer.norm.values());
    own(mixer.dt_bias, by_head(mixer.dt_bias));

    std::vector<float> rates = by_head(mixer.a_log);
    for (float& rate : rates) {
      if (rate > 0)
        throw bad_input("{}: an ssm_a holds {}, but decay rates are negative; fetch it again", gguf_->origin,
                        rate);
      rate = std::log(-rate);
    }
    own(mixer.a_log, std::move(rates));
  }

  void restore_norm(Tensor& norm) {
    std::vector<float> weights = norm.values();
    for (float& weight : weights) weight -= 1;
    own(norm, std::move(weights));
  }

  /// The value heads are a tensor's last rows.
  void order_value_rows(Tensor& tensor, std::size_t rows_per_head) const {
    if (shape_.value_heads == shape_.key_heads) return;
    const std::size_t first = tensor.rows - shape_.value_heads * rows_per_head;
    tensor.row_order.resize(tensor.rows);
    std::iota(tensor.row_order.begin(), tensor.row_order.end(), 0);
    for (int head = 0; head < shape_.value_heads; ++head) {
      const auto rows = std::span(tensor.row_order).subspan(first + head * rows_per_head, rows_per_head);
      std::iota(rows.begin(), rows.end(), first + shape_.out_position(head) * rows_per_head);
    }
  }

  [[nodiscard]] std::vector<float> by_head(const Tensor& vector) const {
    const std::vector<float> stored = vector.values();
    std::vector<float> values(stored.size());
    for (int head = 0; head < shape_.value_heads; ++head) values[head] = stored[shape_.out_position(head)];
    return values;
  }

  void own(Tensor& tensor, std::vector<float> values) {
    tensor.type = WeightType::f32;
    tensor.data = reinterpret_cast<const std::byte*>(owned_.emplace_back(std::move(values)).data());
    tensor.row_order.clear();
  }

  std::shared_ptr<const Gguf> gguf_;
  ModelShape shape_;
  std::vector<std::vector<float>> owned_;
};

}  // namespace

ModelShape shape_of(const Gguf& gguf) { return view_tensors(gguf, dimensions_of(gguf)).shape; }

Checkpoint checkpoint_of(Gguf contents) {
  const auto gguf = std::make_shared<const Gguf>(std::move(contents));
  Checkpoint model = view_tensors(*gguf, dimensions_of(*gguf));
  const auto storage = std::make_shared<Unconverter>(gguf, model.shape);
  storage->restore(model);
  model.storage = storage;
  model.origin = gguf->origin;
  for (const char* key : {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eos_token_ids",
                          "tokenizer.ggml.eot_token_id", "tokenizer.ggml.eom_token_id"}) {
    gguf->fields().collect_ids(key, model.end_tokens);
  }
  model.chat_sampling = sampling_of_gguf(gguf->fields());
  model.open_mtp_block = [gguf, shape = model.shape] { return mtp_block_of(gguf, shape); };
  model.read_tokenizer_files = [gguf] { return tokenizer_files_of(*gguf); };
  return model;
}

MtpBlock mtp_block_of(const std::shared_ptr<const Gguf>& gguf, const ModelShape& shape) {
  // A file of the block alone has a copy of the embedding, which tells whose it is.
  if (const auto copy = gguf->tensors.find("token_embd.weight"); copy != gguf->tensors.end()) {
    const auto [rows, columns] = std::pair(copy->second.rows, copy->second.columns);
    if (std::cmp_not_equal(rows, shape.vocabulary) || std::cmp_not_equal(columns, shape.hidden)) {
      throw bad_input("{} is for another model: its embedding has {} rows of {}, and this model's {} of {}",
                      gguf->origin, rows, columns, shape.vocabulary, shape.hidden);
    }
  }
  MtpBlock block = view_mtp_block(*gguf, shape);
  const auto storage = std::make_shared<Unconverter>(gguf, shape);
  storage->restore(block);
  block.storage = storage;
  return block;
}

}  // namespace deltatune
