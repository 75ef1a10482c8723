#pragma once

#include <string>
#include <vector>

#include "runtime/model/checkpoint.hpp"

namespace deltatune {

/// Every tensor that the shape calls for, with its name, type, rows and columns, but no data yet.
Checkpoint lay_out(const ModelShape& shape, const std::string& prefix);

/// Pointers to each tensor, in an order that fingerprints rely on. A tied head is left out.
template <class AnyCheckpoint>
auto tensors_of(AnyCheckpoint& checkpoint) {
  std::vector all{&checkpoint.embedding, &checkpoint.final_norm};
  for (auto& layer : checkpoint.layers) {
    all.insert(all.end(), {&layer.mixer_norm, &layer.mlp_norm, &layer.gate, &layer.up, &layer.down});
    if (auto* mixer = std::get_if<DeltaNetTensors>(&layer.mixer)) {
      all.insert(all.end(), {&mixer->qkv, &mixer->z, &mixer->beta, &mixer->alpha, &mixer->conv, &mixer->a_log,
                             &mixer->dt_bias, &mixer->norm, &mixer->out});
    }
    if (auto* mixer = std::get_if<AttentionTensors>(&layer.mixer)) {
      all.insert(all.end(), {&mixer->query, &mixer->key, &mixer->value, &mixer->query_norm, &mixer->key_norm,
                             &mixer->out});
    }
  }
  if (!checkpoint.shape.tied_head) all.push_back(&checkpoint.head);
  return all;
}

}  // namespace deltatune
