#include "runtime/model/gguf/tensors.hpp"

#include <charconv>

#include "runtime/model/gguf/features.hpp"
#include "runtime/model/layout.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

/// With its name, for those that quantisers write today.
std::string describe_unknown_type(std::uint32_t id) {
  const std::map<std::uint32_t, const char*> names{{34, "TQ1_0"}, {35, "TQ2_0"}, {40, "NVFP4"}, {41, "Q1_0"}};
  return names.contains(id) ? fmt::format("{} ({})", id, names.at(id)) : std::to_string(id);
}

class TensorViewer {
 public:
  explicit TensorViewer(const Gguf& gguf)
      : origin_(gguf.origin), is_mapped_(!gguf.files.empty()), unused_(gguf.tensors) {}

  void view_model(Checkpoint& model) {
    view("token_embd.weight", {&model.embedding});
    view("output_norm.weight", {&model.final_norm});
    if (model.shape.tied_head) {
      model.head = model.embedding;
    } else {
      view("output.weight", {&model.head});
    }
    WeightTypes& types = model.shape.types = {model.embedding.type, model.head.type};
    for (LayerTensors& layer : model.layers) {
      prefix_ = fmt::format("blk.{}.", types.layers.size());
      types.layers.push_back(view_layer(layer));
    }
  }

  void view_mtp_block(MtpBlock& block) {
    constexpr std::string_view first = "nextn.eh_proj.weight";
    const auto found =
        std::ranges::find_if(unused_, [&](const auto& each) { return each.first.ends_with(first); });
    if (found == unused_.end()) throw bad_input("{} has no tensor blk.N.{}", origin_, first);
    prefix_ = found->first.substr(0, found->first.size() - first.size());
    view_each({{"nextn.eh_proj", &block.in},
               {"nextn.enorm", &block.embedding_norm},
               {"nextn.hnorm", &block.hidden_norm},
               {"nextn.shared_head_norm", &block.norm}});
    block.types = {block.in.type, view_layer(block.layer)};
  }

  /// Ignoring a bias or a scale would change the result. Blocks after the layers are MTP's, and Ollama keeps
  /// that and the vision encoder in the model's file.
  void refuse_unused(std::size_t layers, std::size_t blocks) const {
    for (const auto& [name, tensor] : unused_) {
      if (name.starts_with("v.") || name.starts_with("mm.") || name.starts_with("mtp.")) continue;
      std::size_t block = 0;
      if (name.starts_with("blk.")) std::from_chars(name.data() + 4, name.data() + name.size(), block);
      if (block < layers || block >= blocks) {
        throw bad_input("{}: tensor {} is no part of the Qwen3.5 model that the file describes", origin_,
                        excerpt(name));
      }
    }
  }

 private:
  struct Part {
    const char* name;
    Tensor* tensor;
  };

  LayerTypes view_layer(LayerTensors& layer) {
    view_each({{"attn_norm", &layer.mixer_norm}, {"post_attention_norm", &layer.mlp_norm}});
    const std::string suffix = layer.experts ? "_shexp.weight" : ".weight";
    view("ffn_gate" + suffix, {&layer.gate});
    view("ffn_up" + suffix, {&layer.up});
    view("ffn_down" + suffix, {&layer.down});
    LayerTypes types = std::visit([&](auto& mixer) { return view_mixer(mixer); }, layer.mixer);
    types.gate = layer.gate.type;
    types.up = layer.up.type;
    types.down = layer.down.type;
    if (layer.experts) types.experts = view_experts(*layer.experts);
    return types;
  }

  ExpertTypes view_experts(ExpertTensors& experts) {
    experts.are_mapped = is_mapped_;
    view_each({{"ffn_gate_inp", &experts.router},
               {"ffn_gate_inp_shexp", &experts.shared_gate},
               {"ffn_down_exps", &experts.down}});
    if (constexpr const char* name = "ffn_gate_up_exps.weight"; unused_.contains(prefix_ + name)) {
      Tensor fused = fused_gate_and_up(experts);
      view(name, {&fused});
      split_gate_and_up(fused, experts);
    } else {
      view_each({{"ffn_gate_exps", &experts.gate}, {"ffn_up_exps", &experts.up}});
    }
    return {experts.gate.type, experts.up.type, experts.down.type};
  }

  LayerTypes view_mixer(DeltaNetTensors& mixer) {
    view_stacked("attn_qkv_gate", {{"attn_qkv", &mixer.qkv}, {"attn_gate", &mixer.z}});
    view_stacked("ssm_beta_alpha", {{"ssm_beta", &mixer.beta}, {"ssm_alpha", &mixer.alpha}});
    view_each({{"ssm_conv1d", &mixer.conv}, {"ssm_norm", &mixer.norm}, {"ssm_out", &mixer.out}});
    view("ssm_a", {&mixer.a_log});
    view(unused_.contains(prefix_ + "ssm_dt") ? "ssm_dt" : "ssm_dt.bias",
         {&mixer.dt_bias});  // Ollama's name.
    return {{mixer.qkv.type, mixer.z.type, mixer.beta.type, mixer.alpha.type}, mixer.out.type};
  }

  LayerTypes view_mixer(AttentionTensors& mixer) {
    view_stacked("attn_qkv", {{"attn_q", &mixer.query}, {"attn_k", &mixer.key}, {"attn_v", &mixer.value}});
    view_each(
        {{"attn_q_norm", &mixer.query_norm}, {"attn_k_norm", &mixer.key_norm}, {"attn_output", &mixer.out}});
    return {{mixer.query.type, mixer.key.type, mixer.value.type}, mixer.out.type};
  }

  void view_each(std::initializer_list<Part> parts) {
    for (const Part& part : parts) view(fmt::format("{}.weight", part.name), {part.tensor});
  }

  /// Some converters stack these matrices in one tensor, and some keep them apart.
  void view_stacked(const char* stack, std::initializer_list<Part> parts) {
    const std::string name = fmt::format("{}.weight", stack);
    if (!unused_.contains(prefix_ + name)) return view_each(parts);
    std::vector<Tensor*> tensors;
    for (const Part& part : parts) tensors.push_back(part.tensor);
    view(name, tensors);
  }

  /// Deals the stored tensor's rows out to `tensors`, in order.
  void view(const std::string& name_in_block, const std::vector<Tensor*>& tensors) {
    const std::string name = prefix_ + name_in_block;
    const auto entry = unused_.extract(name);
    if (!entry) throw bad_input("{}: tensor {} is missing", origin_, name);
    const GgufTensor& stored = entry.mapped();
    if (!stored.type) {
      throw bad_input(
          "{}: tensor {} has type {}, which is not supported; use another quantisation, such as Q4_K_M",
          origin_, name, describe_unknown_type(stored.type_id));
    }
    std::size_t rows = 0;
    for (const Tensor* tensor : tensors) rows += tensor->rows;
    if (const std::size_t columns = tensors.front()->columns;
        stored.rows != rows || stored.columns != columns) {
      throw bad_input("{}: tensor {} has {} rows of {}, but the metadata calls for {} rows of {}", origin_,
                      name, stored.rows, stored.columns, rows, columns);
    }
    const auto* next = reinterpret_cast<const std::byte*>(stored.bytes.data());
    for (Tensor* tensor : tensors) {
      tensor->type = *stored.type;
      tensor->data = next;
      next += tensor->rows * tensor->row_bytes();
    }
  }

  std::string_view origin_;
  bool is_mapped_;
  std::map<std::string_view, GgufTensor> unused_;
  std::string prefix_;
};

}  // namespace

Checkpoint view_tensors(const Gguf& gguf, const ModelShape& dimensions) {
  Checkpoint model = lay_out(dimensions, "model.");
  TensorViewer viewer(gguf);
  viewer.view_model(model);
  viewer.refuse_unused(model.layers.size(), hyperparameters_of(gguf).size("block_count", max_layers));
  return model;
}

MtpBlock view_mtp_block(const Gguf& gguf, const ModelShape& shape) {
  MtpBlock block = lay_out_mtp_block(shape);
  TensorViewer(gguf).view_mtp_block(block);
  return block;
}

}  // namespace deltatune
