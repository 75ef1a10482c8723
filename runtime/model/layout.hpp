#pragma once

#include <string>
#include <vector>

#include "runtime/model/checkpoint.hpp"

namespace deltatune {

/// Every tensor that the shape calls for, with its name, type, rows and columns, but no data yet.
Checkpoint lay_out(const ModelShape& shape, const std::string& prefix);

MtpBlock lay_out_mtp_block(const ModelShape& shape, const MtpTypes& types = {});

/// The tensor in which a file may hold each expert's gate rows and then its up rows, without data.
Tensor fused_gate_and_up(const ExpertTensors& experts);

/// Points gate and up into that tensor.
void split_gate_and_up(const Tensor& fused, ExpertTensors& experts);

template <class AnyLayer, class AnyTensor>
void add_tensors_of(AnyLayer& layer, std::vector<AnyTensor*>& all) {
  all.insert(all.end(), {&layer.mixer_norm, &layer.mlp_norm, &layer.gate, &layer.up, &layer.down});
  if (auto& experts = layer.experts)
    all.insert(all.end(),
               {&experts->router, &experts->shared_gate, &experts->gate, &experts->up, &experts->down});
  if (auto* mixer = std::get_if<DeltaNetTensors>(&layer.mixer)) {
    all.insert(all.end(), {&mixer->qkv, &mixer->z, &mixer->beta, &mixer->alpha, &mixer->conv, &mixer->a_log,
                           &mixer->dt_bias, &mixer->norm, &mixer->out});
  }
  if (auto* mixer = std::get_if<AttentionTensors>(&layer.mixer)) {
    all.insert(all.end(), {&mixer->query, &mixer->key, &mixer->value, &mixer->query_norm, &mixer->key_norm,
                           &mixer->out});
  }
}

/// Pointers to each tensor, in an order that fingerprints rely on. A tied head and an MTP block are left out.
template <class AnyCheckpoint>
auto tensors_of(AnyCheckpoint& checkpoint) {
  std::vector all{&checkpoint.embedding, &checkpoint.final_norm};
  for (auto& layer : checkpoint.layers) add_tensors_of(layer, all);
  if (!checkpoint.shape.tied_head) all.push_back(&checkpoint.head);
  return all;
}

template <class AnyBlock>
auto tensors_of_block(AnyBlock& block) {
  std::vector all{&block.embedding_norm, &block.hidden_norm, &block.in, &block.norm};
  add_tensors_of(block.layer, all);
  return all;
}

}  // namespace deltatune
