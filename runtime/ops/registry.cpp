// The record of each operation: its variants, operands, matrices and keys.
#include <utility>

#include "runtime/ops/attention/attention.hpp"
#include "runtime/ops/deltanet/deltanet.hpp"
#include "runtime/ops/fusions.hpp"
#include "runtime/ops/gemm/fp8.hpp"
#include "runtime/ops/gemm/quant.hpp"
#include "runtime/ops/moe/moe.hpp"
#include "runtime/ops/schedules.hpp"

namespace deltatune {
namespace {

using Kind = OperationRecord::Kind;
using Place = OperationRecord::Place;
using Variants = std::vector<VariantPointer>;

template <auto... make>
const Variants& list_of(const Part& /*part*/) {
  static const Variants list = [] {
    Variants made;
    (made.push_back(make()), ...);
    return made;
  }();
  return list;
}

VariantPointer expand_cublaslt() { return dequantized_projection("expand", cublaslt_projection()); }
VariantPointer expand_wgmma() { return dequantized_projection("expand_wgmma", wgmma_projection()); }
VariantPointer expand_gemm_ex() { return dequantized_projection("expand_gemm_ex", gemm_ex_projection()); }

const Variants& projection_variants(const Part& part) {
  if (!part.type) {
    return list_of<mat_vec_projection, thin_projection, wgmma_projection, cublaslt_projection,
                   gemm_ex_projection, mma_projection>(part);
  }
  return list_of<integer_projection, fp8_wgmma_projection, fp8_mma_projection, one_row_projection,
                 slab_wgmma_projection, few_rows_projection, slab_mma_projection, mat_vec_projection,
                 expand_cublaslt, expand_wgmma, expand_gemm_ex>(part);
}

Half* somewhere() {
  std::size_t ignored = 0;
  return Scratch::unbacked(ignored).take<Half>(0);
}

Operands no_operands(const Problem& /*problem*/) { return {}; }

constexpr OperationRecord projection_record(Operation operation, std::string_view name, Place place,
                                            decltype(OperationRecord::stack) stack,
                                            decltype(OperationRecord::is_tuned_at) is_tuned_at = nullptr) {
  const auto stand_in = [](const Problem& problem) -> Operands {
    return ProjectionOperands{.projection = projection_of(problem)};
  };
  return {operation, name, Kind::projection, place, projection_variants, stand_in, stack, is_tuned_at};
}

/// It has one key of its own, for all lengths.
template <auto make>
constexpr OperationRecord chunking_record(Operation operation, std::string_view name, Place place) {
  return {operation,     name,        Kind::schedule, place,
          list_of<make>, no_operands, nullptr,        [](const ModelShape&, int) { return false; }};
}

ProjectionStack deltanet_in_stack(const ModelShape& shape, const LayerTypes& types) {
  return {{shape.hidden, delta_heads(shape).projected_width()},
          {{types.in[0], shape.conv_channels()},
           {types.in[1], shape.value_heads * shape.value_dim},
           {types.in[2], shape.value_heads},
           {types.in[3], shape.value_heads}}};
}

ProjectionStack attention_in_stack(const ModelShape& shape, const LayerTypes& types) {
  const int kv_rows = shape.kv_heads * shape.attention_dim;
  return {{shape.hidden, attention_heads(shape).projected_width()},
          {{types.in[0], 2 * shape.query_heads * shape.attention_dim},
           {types.in[1], kv_rows},
           {types.in[2], kv_rows}}};
}

ProjectionStack into_residual(const ModelShape& shape, int inputs, WeightType type) {
  return {{inputs, shape.hidden, Epilogue::add_to_residual}, {{type, shape.hidden}}};
}

ProjectionStack deltanet_out_stack(const ModelShape& shape, const LayerTypes& types) {
  return into_residual(shape, delta_heads(shape).out_width(), types.out);
}

ProjectionStack attention_out_stack(const ModelShape& shape, const LayerTypes& types) {
  return into_residual(shape, attention_heads(shape).out_width(), types.out);
}

ProjectionStack mlp_up_stack(const ModelShape& shape, const LayerTypes& types) {
  return {{shape.hidden, shape.mlp, Epilogue::swiglu}, {{types.gate, shape.mlp}, {types.up, shape.mlp}}};
}

ProjectionStack mlp_down_stack(const ModelShape& shape, const LayerTypes& types) {
  return into_residual(shape, shape.mlp, types.down);
}

ProjectionStack head_stack(const ModelShape& shape, const LayerTypes& /*types*/) {
  return {{shape.hidden, shape.vocabulary, Epilogue::logits}, {{shape.types.head, shape.vocabulary}}};
}

ProjectionStack mtp_in_stack(const ModelShape& shape, const LayerTypes& /*types*/) {
  return into_residual(shape, 2 * shape.hidden, shape.mtp.value_or(MtpTypes{}).in);
}

constexpr OperationRecord deltanet_record{
    .operation = Operation::deltanet,
    .name = "deltanet",
    .kind = Kind::mixer,
    .place = Place::deltanet_layers,
    .variants = list_of<step_deltanet, wgmma_deltanet, mma_deltanet, wmma_deltanet, scalar_deltanet,
                        recurrent_deltanet>,
    .stand_in = [](const Problem&) -> Operands { return kernels::DeltaMixer{.projected = somewhere()}; }};

constexpr OperationRecord attention_record{
    .operation = Operation::attention,
    .name = "attention",
    .kind = Kind::mixer,
    .place = Place::attention_layers,
    .variants = list_of<row_attention, decode_attention, wgmma_attention, mma_attention, wmma_attention,
                        scalar_attention, cublas_attention>,
    .stand_in = [](const Problem&) -> Operands {
      static const kernels::SequenceInfo info{.tokens = 1};
      return AttentionOperands{.infos = {&info, 1}};
    },
    .uses_kv_cache = true};

constexpr OperationRecord step_record{
    .operation = Operation::step,
    .name = "step",
    .kind = Kind::schedule,
    .place = Place::once,
    .variants = list_of<persistent_step, in_parts>,
    .stand_in = [](const Problem&) -> Operands {
      static const kernels::StepLayer layer{};
      return StepOperands{.layers = {&layer, 1}, .mailboxes = somewhere()};
    },
    .is_tuned_at = [](const ModelShape& shape,
                      int tokens) { return tokens == 1 && is_dense_in_halves(shape); },
    .uses_kv_cache = true};

constexpr OperationRecord convolution_record{
    .operation = Operation::convolution,
    .name = "convolution",
    .kind = Kind::schedule,
    .place = Place::deltanet_layers,
    .variants = list_of<wgmma_convolution, mma_convolution, in_parts>,
    .stand_in = [](const Problem& problem) -> Operands {
      return ProjectionOperands{.projection = projection_of(problem.shape, {Operation::deltanet_in})};
    },
    .is_tuned_at = [](const ModelShape& shape,
                      int tokens) { return tokens >= shortest_convolving && has_only_halves(shape); }};

constexpr OperationRecord router_record{
    .operation = Operation::router,
    .name = "router",
    .kind = Kind::routed,
    .place = Place::expert_layers,
    .variants = list_of<cublaslt_router, gemv_router>,
    .stand_in = [](const Problem&) -> Operands { return RouterOperands{}; }};

constexpr OperationRecord experts_record{
    .operation = Operation::experts,
    .name = "experts",
    .kind = Kind::routed,
    .place = Place::expert_layers,
    .variants = list_of<fused_experts, wgmma_experts, mma_experts, scalar_experts>,
    .stand_in = [](const Problem& problem) -> Operands {
      auto* address = reinterpret_cast<std::byte*>(somewhere());
      return ExpertOperands{.residual = address,
                            .weights = {address, is_shared_expert_alike(problem.shape, 0)}};
    }};

}  // namespace

constinit const std::array<OperationRecord, 16> all_operations{
    projection_record(Operation::deltanet_in, "deltanet_in", Place::deltanet_layers, deltanet_in_stack),
    deltanet_record,
    projection_record(Operation::deltanet_out, "deltanet_out", Place::deltanet_layers, deltanet_out_stack),
    projection_record(Operation::attention_in, "attention_in", Place::attention_layers, attention_in_stack),
    attention_record,
    projection_record(Operation::attention_out, "attention_out", Place::attention_layers,
                      attention_out_stack),
    projection_record(Operation::mlp_up, "mlp_up", Place::dense_mlps, mlp_up_stack),
    projection_record(Operation::mlp_down, "mlp_down", Place::dense_mlps, mlp_down_stack),
    chunking_record<mlp_schedule>(Operation::mlp, "mlp", Place::dense_mlps),
    chunking_record<prefill_schedule>(Operation::prefill, "prefill", Place::once),
    projection_record(Operation::head, "head", Place::once, head_stack,
                      [](const ModelShape&, int tokens) { return tokens == 1; }),
    step_record,
    convolution_record,
    projection_record(Operation::mtp_in, "mtp_in", Place::mtp_block, mtp_in_stack),
    router_record,
    experts_record};

}  // namespace deltatune
