#include <algorithm>
#include <bit>

#include "runtime/ops/fusions.hpp"

namespace deltatune {
namespace {

using kernels::PersistentStep;

constexpr int most_slots = 16;
constexpr int most_key_splits = 16;

int rows_of_a_block(const kernels::StepShape& shape, int blocks) {
  return std::max({ceil_div(shape.widest_projected(), blocks), 2 * ceil_div(shape.mlp, blocks),
                   ceil_div(shape.hidden, blocks)});
}

/// Sized for the generation's typical card, so that a prebuilt bundle has it, with room for a card that has a
/// fifth fewer SMs, and with as many pipeline stages as fit.
PersistentStep kernel_for(const Problem& problem, const Knobs& knobs) {
  const ModelShape& model = problem.shape;
  const int typical = target_for(problem.target.sm).multiprocessors;
  const auto key_splits =
      std::bit_floor<unsigned>(std::clamp(typical / model.query_heads, 1, most_key_splits));
  const kernels::StepShape shape{
      model.hidden,       model.mlp,
      delta_heads(model), attention_heads(problem),
      model.rotary_dim,   value_of(knobs, "attention_inside") * static_cast<int>(key_splits)};
  const int most_rows = round_up(rows_of_a_block(shape, typical * 4 / 5), PersistentStep::workers);
  PersistentStep kernel{shape, most_rows, most_slots};
  while (kernel.slots > 1 && kernel.shared_bytes() > problem.target.shared_bytes) --kernel.slots;
  kernel.rows_in_flight =
      std::min(value_of(knobs, "rows_in_flight"), kernel.slots * PersistentStep::tile_rows);
  return kernel;
}

/// A thread posts one output of a projection, and updates one vector of the convolution state.
bool has_enough_blocks(const PersistentStep& kernel, int blocks) {
  const kernels::StepShape& shape = kernel.shape;
  return rows_of_a_block(shape, blocks) <= kernel.most_rows &&
         std::max({shape.widest_projected(), shape.mlp, shape.hidden}) <= blocks * PersistentStep::workers;
}

class PersistentVariant : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "persistent"; }

  [[nodiscard]] Fit fit(const Problem& problem) const override {
    const ModelShape& shape = problem.shape;
    const bool has_both_mixers =
        shape.count(LayerKind::attention) > 0 && shape.count(LayerKind::deltanet) > 0;
    return fit_if(problem.target.has_tma() && problem.key.tokens == 1 && has_both_mixers &&
                      is_dense_in_halves(shape) &&
                      has_enough_blocks(kernel_for(problem, preferred_choice(problem, *this).knobs),
                                        problem.target.multiprocessors),
                  problem.target.has_wgmma());
  }

  /// With `attention_inside`, each query head reads the KV cache for itself, which pays only at a short
  /// context. Outstanding weight loads delay the mailbox traffic between blocks, which matters when layers
  /// are small.
  [[nodiscard]] std::vector<Knob> knobs(const Problem& problem) const override {
    const bool is_short = problem.key.context <= typical_context(1, 0);
    return {{"attention_inside", is_short ? std::vector{0, 1} : std::vector{0}, is_short ? 1 : 0},
            {"rows_in_flight", {16, 20, 32}, problem.shape.hidden <= PersistentStep::tile_columns ? 16 : 32}};
  }

  void launch(Call call) const override {
    const auto& operands = std::get<StepOperands>(call.operands);
    const PersistentStep kernel = kernel_for(call.problem, call.choice.knobs);
    const kernels::LayerMail mail = kernel.shape.mail();
    const int halves = 2 * static_cast<int>(operands.layers.size());
    const auto mailboxes_of = [&](int layer) {
      return operands.mailboxes + std::ptrdiff_t{layer} * mail.count;
    };
    const kernels::EmptyMailboxes empty;
    const int vectors = halves / 2 * mail.count / kernels::vector_size;
    call.queue.launch(empty, {ceil_div(vectors, empty.threads())}, {operands.mailboxes, vectors});

    const auto ends_in_attention = [&](int end) {
      return kernel.shape.key_splits == 0 && end % 2 == 1 && operands.layers[end / 2].attends;
    };
    for (int first = 0, end = 0; first < halves; first = end) {
      const int layer = first / 2;
      const int latest = std::min(halves, 2 * (layer + PersistentStep::most_layers));
      for (end = first + 1; end < latest && !ends_in_attention(end);) ++end;
      PersistentStep::Params params{
          .first_half = first - 2 * layer,
          .end_half = end - 2 * layer,
          .info = operands.info,
          .residual = layer == 0 ? operands.residual : mailboxes_of(layer - 1) + mail.after_mlp,
          .mailboxes = mailboxes_of(layer)};
      std::ranges::copy(operands.layers.subspan(layer, ceil_div(end, 2) - layer), params.layers);
      call.queue.launch(kernel, {call.problem.target.multiprocessors}, params);
      if (ends_in_attention(end))
        operands.attend(end / 2, mailboxes_of(end / 2) + mail.projected, mailboxes_of(end / 2) + mail.mixed);
    }
  }
};

}  // namespace

kernels::LayerMail mail_of(const Problem& problem, const Choice& choice) {
  return kernel_for(problem, choice.knobs).shape.mail();
}

VariantPointer persistent_step() { return std::make_unique<PersistentVariant>(); }

}  // namespace deltatune
