#pragma once

#include <array>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/model/shape.hpp"

namespace deltatune {

/// Journals store these by number, so new ones go last.
enum class Operation {
  deltanet_in,    ///< Norm and projection.
  deltanet,       ///< Projected rows to the gated norm's output.
  deltanet_out,   ///< Projection, added to the residual.
  attention_in,   ///< Norm and projection.
  attention,      ///< Projected rows to the gated output.
  attention_out,  ///< Projection, added to the residual.
  mlp_up,         ///< Norm, gate and up projections, SwiGLU.
  mlp_down,       ///< Projection, added to the residual.
  mlp,            ///< How many tokens go through the two above at a time.
  prefill,        ///< Chunked prefill: how many tokens go through the model at a time.
  head,           ///< Norm and projection of the last token, to its logits.
  step,           ///< Whether one token goes through the layers in a persistent kernel.
  convolution,    ///< Whether deltanet_in also convolves.
  mtp_in,         ///< The MTP block's first projection, added to a residual of zeros.
};

struct OperationRecord {
  /// Schedules only arrange other operations, so they can be measured only on the whole model.
  enum class Kind { projection, mixer, schedule };
  enum class Place { deltanet_layers, attention_layers, every_layer, once, mtp_block };

  Operation operation;
  std::string_view name;
  Kind kind;
  Place place;
};

extern const std::array<OperationRecord, 14> all_operations;

inline const OperationRecord& record_of(Operation operation) {
  return all_operations.at(static_cast<std::size_t>(operation));
}
inline std::string_view name_of(Operation operation) { return record_of(operation).name; }
inline bool is_schedule(Operation operation) {
  return record_of(operation).kind == OperationRecord::Kind::schedule;
}
inline bool is_projection(Operation operation) {
  return record_of(operation).kind == OperationRecord::Kind::projection;
}

inline bool uses_kv_cache(Operation operation) {
  return operation == Operation::attention || operation == Operation::step;
}

std::optional<Operation> parse_operation(std::string_view name);
bool runs_in(LayerKind layer, Operation operation);

/// The formats that an operation works on. A projection whose matrices differ in type is several GEMMs.
struct Part {
  std::optional<WeightType> type;  ///< None: the card's 16-bit type.
  int outputs = 0;           ///< 0: all outputs, with the projection's epilogue. Fewer get a plain store.
  int activation_bits = 16;  ///< The fewest bits that a variant may quantize its input to.
  int kv_bits = 16;          ///< Of the KV cache, for the operations that use it.

  auto operator<=>(const Part&) const = default;
};

/// An operation as one model needs it, at any length.
struct Task {
  Operation operation{};
  Part part;

  auto operator<=>(const Task&) const = default;
};

/// As profiles spell it: OPERATION[:TYPE[:OUTPUTS][:a8]], such as "attention_in:q6_k:1024", or
/// OPERATION:kv8.
std::string name_of(const Task& task);
std::optional<Task> parse_task(std::string_view name);

}  // namespace deltatune
