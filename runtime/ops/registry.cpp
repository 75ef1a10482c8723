// The variants of each operation, in order of preference.
#include <utility>

#include "runtime/ops/attention/attention.hpp"
#include "runtime/ops/deltanet/deltanet.hpp"
#include "runtime/ops/fusions.hpp"
#include "runtime/ops/gemm/quant.hpp"
#include "runtime/ops/schedules.hpp"

namespace deltatune {
namespace {

template <class... Variants>
std::vector<VariantPointer> list_of(Variants... variants) {
  std::vector<VariantPointer> list;
  (list.push_back(std::move(variants)), ...);
  return list;
}

}  // namespace

const std::vector<VariantPointer>& variants_of(const Task& task) {
  static const auto deltanet = list_of(step_deltanet(), wgmma_deltanet(), mma_deltanet(), wmma_deltanet(),
                                       scalar_deltanet(), recurrent_deltanet());
  static const auto attention =
      list_of(row_attention(), decode_attention(), wgmma_attention(), mma_attention(), wmma_attention(),
              scalar_attention(), cublas_attention());
  static const auto projection = list_of(mat_vec_projection(), thin_projection(), wgmma_projection(),
                                         cublaslt_projection(), gemm_ex_projection(), mma_projection());
  static const auto quantised = list_of(integer_projection(), one_row_projection(), slab_wgmma_projection(),
                                        few_rows_projection(), slab_mma_projection(), mat_vec_projection(),
                                        dequantized_projection("expand", cublaslt_projection()),
                                        dequantized_projection("expand_wgmma", wgmma_projection()),
                                        dequantized_projection("expand_gemm_ex", gemm_ex_projection()));
  static const auto mlp = list_of(mlp_schedule());
  static const auto prefill = list_of(prefill_schedule());
  static const auto step = list_of(persistent_step(), in_parts());
  static const auto convolution = list_of(wgmma_convolution(), mma_convolution(), in_parts());
  switch (task.operation) {
    case Operation::deltanet:
      return deltanet;
    case Operation::attention:
      return attention;
    case Operation::mlp:
      return mlp;
    case Operation::prefill:
      return prefill;
    case Operation::step:
      return step;
    case Operation::convolution:
      return convolution;
    default:
      return task.part.type ? quantised : projection;
  }
}

const Variant* find_variant(const Task& task, std::string_view name) {
  for (const VariantPointer& variant : variants_of(task)) {
    if (variant->name() == name) return variant.get();
  }
  return nullptr;
}

Choice preferred_choice(const Problem& problem, const Variant& variant) {
  Choice choice{std::string(variant.name())};
  for (const Knob& knob : variant.knobs(problem)) choice.knobs.emplace(knob.name, knob.preferred);
  return choice;
}

void launch(Queue& queue, Scratch scratch, const Problem& problem, const Choice& choice,
            const Operands& operands) {
  find_variant(problem.key.task(), choice.variant)->launch({queue, scratch, problem, choice, operands});
}

}  // namespace deltatune
