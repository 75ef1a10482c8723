#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/model/chat_sampling.hpp"
#include "runtime/model/chat_template.hpp"
#include "runtime/model/shape.hpp"
#include "runtime/model/tensor.hpp"
#include "runtime/text/tokenizer.hpp"

namespace deltatune {

struct DeltaNetTensors {
  Tensor qkv, z, beta, alpha;
  Tensor conv;  ///< [channel][tap], oldest tap first.
  Tensor a_log, dt_bias, norm;
  Tensor out;  ///< Its columns follow ModelShape::out_position.
};

struct AttentionTensors {
  Tensor query;  ///< Head by head: its query rows, then its gate rows.
  Tensor key, value, query_norm, key_norm, out;
};

struct ExpertTensors {
  int per_token = 0;
  Tensor router;
  Tensor shared_gate;       ///< One row, whose sigmoid weighs the shared expert.
  Tensor gate, up, down;    ///< Each stacks the matrices of all experts; see Tensor::section.
  bool are_mapped = false;  ///< The stacks and the shared expert are views of a MappedFile.
};

struct LayerTensors {
  Tensor mixer_norm;
  std::variant<DeltaNetTensors, AttentionTensors> mixer;
  Tensor mlp_norm;
  Tensor gate, up, down;  ///< In a model with experts, those of the shared one.
  std::optional<ExpertTensors> experts;
};

/// The multi-token prediction block: one attention layer, which drafts from a token and the hidden state
/// before it.
struct MtpBlock {
  MtpTypes types;
  Tensor embedding_norm, hidden_norm;
  Tensor in;  ///< From the two normalised rows side by side, the embedding first.
  LayerTensors layer;
  Tensor norm;
  std::shared_ptr<const void> storage;  ///< Keeps the tensors' memory alive.
};

/// What a model's tokenizer files hold.
struct TokenizerFiles {
  std::optional<Tokenizer> tokenizer;
  std::vector<int> end_tokens;
  std::vector<std::string> warnings;
  ChatTemplate chat_template;
};

/// A model's weights, checked against its shape.
struct Checkpoint {
  ModelShape shape;
  Tensor embedding, final_norm, head;  ///< A tied head is the embedding again.
  std::vector<LayerTensors> layers;
  std::vector<int> end_tokens;
  ChatSampling chat_sampling;
  std::vector<std::string> warnings;        ///< Of what its files hold and is not used.
  std::string origin = "the random model";  ///< Its folder or file, for messages.
  /// Takes a while for a real vocabulary, so it is left to those who need text.
  std::function<TokenizerFiles()> read_tokenizer_files = [] { return TokenizerFiles(); };
  std::shared_ptr<const void> storage;  ///< Keeps the tensors' memory alive.

  /// The block in the model's own files. Throws bad input, with the cause, unless there is a whole one.
  std::function<MtpBlock()> open_mtp_block;
  std::optional<MtpBlock> mtp;  ///< See `with_mtp_block`.
};

/// `model` is a GGUF file, a folder that holds one model, a config.json, or a released size, which gets
/// seeded random weights.
Checkpoint open_checkpoint(const std::string& model);

/// The same, without touching any weights.
ModelShape read_shape(const std::string& model);

Checkpoint random_checkpoint(const ModelShape& shape);

/// A random model's block is stored as its last attention layer is.
MtpTypes random_mtp_types(const ModelShape& shape);

}  // namespace deltatune
