#pragma once

#include <array>
#include <compare>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
  router,         ///< The logits of the experts and of the shared one's gate, from the residual.
  experts,        ///< Norm, top-k routing and the experts, added to the residual.
};

/// The formats that an operation works on. A projection whose matrices differ in type is several GEMMs.
struct Part {
  std::optional<WeightType> type;  ///< None: the card's 16-bit type.
  int outputs = 0;           ///< 0: all outputs, with the projection's epilogue. Fewer get a plain store.
  int activation_bits = 16;  ///< The fewest bits that a variant may quantize its input to.
  int kv_bits = 16;          ///< Of the KV cache, for the operations that use it.

  /// The experts are one task, whatever their types. `type` is then that of their gates.
  std::optional<WeightType> up_type, down_type;

  auto operator<=>(const Part&) const = default;
};

/// An operation as one model needs it, at any length.
struct Task {
  Operation operation{};
  Part part;

  auto operator<=>(const Task&) const = default;
};

class Variant;
struct Operands;
struct Problem;
struct ProjectionStack;

using VariantPointer = std::unique_ptr<const Variant>;

/// All that the runtime, the tuner, `build` and `bench` know of an operation. registry.cpp has the records.
struct OperationRecord {
  /// Mixers tell sequences apart, and the others see only rows. Schedules only arrange other operations, so
  /// they can be measured only on the whole model.
  enum class Kind { projection, mixer, routed, schedule };
  enum class Place { deltanet_layers, attention_layers, dense_mlps, expert_layers, once, mtp_block };

  Operation operation;
  std::string_view name;
  Kind kind;
  Place place;

  /// In order of preference.
  const std::vector<VariantPointer>& (*variants)(const Part&);

  /// Dummy operands for a dry run. Their type also selects the tuner's workload.
  Operands (*stand_in)(const Problem&);

  /// Of a projection, in a layer with those types.
  ProjectionStack (*stack)(const ModelShape&, const LayerTypes&) = nullptr;

  /// Whether a pass of one sequence with that many tokens has a key for it. Null: every one has.
  bool (*is_tuned_at)(const ModelShape&, int tokens) = nullptr;

  /// If so, its keys go by the context and by the cache's format.
  bool uses_kv_cache = false;
};

extern const std::array<OperationRecord, 16> all_operations;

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
inline bool is_mixer(Operation operation) {
  return record_of(operation).kind == OperationRecord::Kind::mixer;
}
inline bool uses_kv_cache(Operation operation) { return record_of(operation).uses_kv_cache; }

std::optional<Operation> parse_operation(std::string_view name);

/// As profiles spell it: OPERATION[:TYPE[:OUTPUTS][:a8]], such as "attention_in:q6_k:1024"; OPERATION:kv8; or
/// experts[:GATE:UP:DOWN].
std::string name_of(const Task& task);
std::optional<Task> parse_task(std::string_view name);

}  // namespace deltatune
