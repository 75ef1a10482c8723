// The tasks and GEMM shapes that follow from a model's shape and weight types.
#pragma once

#include <map>
#include <vector>

#include "kernels/gemm/launch.hpp"
#include "runtime/ops/operation.hpp"

namespace deltatune {

using kernels::Epilogue;
using kernels::Storage;

struct Projection {
  int inputs = 0;
  int outputs = 0;
  int epilogue = Epilogue::store;
  Storage storage;
  int out_stride = outputs;

  /// Every projection that does not add to the residual reads it, through a norm.
  [[nodiscard]] bool normed() const { return epilogue != Epilogue::add_to_residual; }
  [[nodiscard]] int weight_rows() const { return epilogue == Epilogue::swiglu ? 2 * outputs : outputs; }
  [[nodiscard]] std::size_t weight_bytes() const {
    return storage.bytes(kernels::i64{inputs} * weight_rows());
  }

  /// Whether its results can be written a vector at a time.
  [[nodiscard]] bool is_aligned() const { return outputs % kernels::vector_size == 0; }
};

/// The matrices that share a projection's input, and the GEMM that they make if they all have one type.
struct ProjectionStack {
  struct Matrix {
    WeightType type;
    int rows;
  };

  Projection whole;
  std::vector<Matrix> matrices;
};

inline std::optional<WeightType> if_quantised(WeightType type) {
  return is_quantised(type) ? std::optional(type) : std::nullopt;
}

/// For the operations that are projections.
Projection projection_of(const ModelShape& shape, const Task& task);

/// Slabs wherever the type has them and the matrix is a whole number of them.
Storage storage_for(std::optional<WeightType> type, int rows, int columns);
Storage embedding_storage(const ModelShape& shape);

/// A run of the matrices that a projection stacks, which one GEMM multiplies.
struct PartOfStack {
  Part part;
  int first_matrix = 0, matrices = 0;
  int first_output = 0;
};

/// Any layer will do for the LM head.
std::vector<PartOfStack> parts_of(const ModelShape& shape, Operation operation, int layer);

std::vector<Task> tasks_of_layer(const ModelShape& shape, int layer);

/// Every task of a pass through the model, and how often it runs. Those that only the MTP block has are left
/// out, and so keep their defaults.
std::map<Task, int> tasks_of(const ModelShape& shape);

/// Whether no layer has quantised weights, its routed experts aside.
bool has_only_halves(const ModelShape& shape);
inline bool is_dense_in_halves(const ModelShape& shape) {
  return shape.experts == 0 && has_only_halves(shape);
}

/// A few layers that together have every task, followed by the last layer.
std::vector<int> typical_layers(const ModelShape& shape);

/// The model with only these layers.
ModelShape with_layers(const ModelShape& shape, const std::vector<int>& layers);

}  // namespace deltatune
