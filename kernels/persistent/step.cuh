// A persistent decode kernel: one token through many layers in one launch, with one block per SM. A block has
// a share of every projection's outputs. Producer warps stream its weights far ahead of the consumer warps,
// which for each projection collect the input, multiply, and post their results. Blocks wait for each other,
// so the launch is cooperative: all are resident, or none starts.
#pragma once

#include "kernels/arch/wgmma.cuh"
#include "kernels/persistent/attention.cuh"
#include "kernels/persistent/delta_rule.cuh"
#include "kernels/persistent/inputs.cuh"

namespace deltatune::kernels {

template <StepShape shape>
struct Projections {
  static constexpr Extents deltanet_in{shape.hidden, shape.deltanet.projected_width()};
  static constexpr Extents deltanet_out{shape.deltanet.out_width(), shape.hidden};
  static constexpr Extents attention_in{shape.hidden, shape.attention.projected_width()};
  static constexpr Extents attention_out{shape.attention.out_width(), shape.hidden};
  static constexpr Extents mlp_up{shape.hidden, shape.mlp, 2};
  static constexpr Extents mlp_down{shape.mlp, shape.hidden};
};

template <PersistentStep config>
class LayerBlock {
  static constexpr StepShape shape = config.shape;
  static constexpr LayerMail mail = shape.mail();
  using Of = Projections<shape>;
  using Input = StepInput<config>;

 public:
  DT_DEVICE LayerBlock(const PersistentStep::Params& params, int layer, WeightStream<config>& weights)
      : layer_(params.layers[layer]),
        mailboxes_(params.mailboxes + layer * mail.count),
        residual_(layer == 0 ? params.residual : mailboxes_ - mail.count + mail.after_mlp),
        weights_(weights) {}

  DT_DEVICE void into_deltanet() {
    const DeltaMixer mixer = deltanet();
    const DeltaSequence<shape.deltanet> sequence{mixer};
    project_and_mix<Of::deltanet_in, StatePiece<config>>(sequence, [](auto& piece) { piece.advance(); });
  }

  DT_DEVICE void out_of_deltanet() {
    const DeltaMixer mixer = deltanet();
    add<Of::deltanet_out>(residual_, mail.after_mixer, [&] { Input::collect_deltanet(mixer); });
    update_conv_state<config>({mixer});
  }

  DT_DEVICE void into_attention() {
    if constexpr (shape.key_splits == 0) {
      project<Of::attention_in>(residual_, layer_.mixer_norm, mail.projected);
    } else {
      project_and_mix<Of::attention_in, KeySplit<config>>(
          attention(), [&](auto& split) { split.attend(mailboxes_ + mail.totals); });
    }
  }

  DT_DEVICE void out_of_attention() {
    add<Of::attention_out>(residual_, mail.after_mixer, [&] {
      if constexpr (shape.key_splits == 0) {
        Input::template collect_plain<Of::attention_out.inputs>(mailboxes_ + mail.mixed);
      } else {
        Input::collect_attention(attention(), mailboxes_ + mail.totals);
      }
    });
  }

  DT_DEVICE void mlp() {
    const Half* residual = mailboxes_ + mail.after_mixer;
    project<Of::mlp_up>(residual, layer_.mlp_norm, mail.activated);
    add<Of::mlp_down>(residual, mail.after_mlp,
                      [&] { Input::template collect_plain<shape.mlp>(mailboxes_ + mail.activated); });
  }

 private:
  [[nodiscard]] DT_DEVICE DeltaMixer deltanet() const {
    return {.infos = info_,
            .layer = layer_.index,
            .weights = layer_.deltanet,
            .projected = mailboxes_ + mail.projected,
            .out = mailboxes_ + mail.mixed};
  }
  [[nodiscard]] DT_DEVICE AttentionMixer attention() const {
    return {.infos = info_,
            .layer = layer_.index,
            .weights = layer_.attention,
            .projected = mailboxes_ + mail.projected,
            .out = mailboxes_ + mail.mixed};
  }

  /// The blocks divide the mixer's pieces. Each constructs its first before the projection, to start its
  /// loads early.
  template <Extents extents, class Piece, class Mixer, class Mix>
  DT_DEVICE void project_and_mix(const Mixer& mixer, Mix mix) {
    Piece piece(mixer, block_x() % Piece::count);
    project<extents, Piece::spare_tiles>(residual_, layer_.mixer_norm, mail.projected);
    if (block_x() < Piece::count) mix(piece);
    for (int index = block_x() + blocks_in_x(); index < Piece::count; index += blocks_in_x()) {
      sync_workers();
      Piece further(mixer, index);
      mix(further);
    }
  }

  template <Extents extents, int early_tiles = 7>
  DT_DEVICE void project(const Half* residual, const Norm& norm, int to) {
    const OwnOutputs<extents> share;
    float scale = 0;
    multiply<early_tiles>(share, [&] { scale = Input::collect_residual(residual, norm); });
    const int own = thread_index();
    if (own >= share.outputs) return;
    post(mailboxes_ + to + share.first + own,
         extents.rows_per_output == 2 ? silu(scale * sum_of(2 * own)) * scale * sum_of(2 * own + 1)
                                      : scale * sum_of(own));
  }

  template <Extents extents, class Collect>
  DT_DEVICE void add(const Half* residual, int to, Collect collect_input) {
    const OwnOutputs<extents> share;
    const int own = thread_index();
    Half before{};
    // No need to poll: this block has collected the whole residual, or an earlier kernel wrote it.
    if (own < share.outputs) peek(before, residual + share.first + own);
    multiply<shape.hidden <= 1024 ? 4 : 0>(share, collect_input);
    if (own < share.outputs) post(mailboxes_ + to + share.first + own, widen(before) + sum_of(own));
  }

  static DT_DEVICE float* sums_of(int warp) {
    return shared_at<float>(config.shared().sums) + warp * config.most_rows;
  }

  template <int early_tiles, Extents extents, class Await>
  DT_DEVICE void multiply(const OwnOutputs<extents>& share, Await await_input) {
    weights_.template multiply<early_tiles>(share, Input::values(), sums_of(thread_index() / warp_size),
                                            await_input);
    sync_workers();
  }

  static DT_DEVICE float sum_of(int row) {
    float sum = 0;
    DT_UNROLL
    for (int warp = 0; warp < PersistentStep::warps; ++warp) sum += sums_of(warp)[row];
    return sum;
  }

  const SequenceInfo* info_ = shared_at<SequenceInfo>(config.shared().info);
  const StepLayer& layer_;
  Half* mailboxes_;
  const Half* residual_;
  WeightStream<config>& weights_;
};

template <PersistentStep config>
DT_DEVICE void produce(const PersistentStep::Params& params, WeightStream<config>& weights) {
  using Of = Projections<config.shape>;
  for (int half = params.first_half; half < params.end_half; ++half) {
    const StepLayer& layer = params.layers[half / 2];
    if (half % 2 == 0) {
      layer.attends ? weights.template produce<Of::attention_in>(layer.in)
                    : weights.template produce<Of::deltanet_in>(layer.in);
      continue;
    }
    layer.attends ? weights.template produce<Of::attention_out>(layer.out)
                  : weights.template produce<Of::deltanet_out>(layer.out);
    weights.template produce<Of::mlp_up>(layer.gate_and_up);
    weights.template produce<Of::mlp_down>(layer.down);
  }
}

/// Never calls `release_next_kernel`: the next kernel's blocks would be left with the little L1 that this one
/// spares.
template <PersistentStep config>
DT_DEVICE void run(const PersistentStep::Params& params) {
  WeightStream<config> weights;
  if (thread_index() == 0) weights.init();
  // Copy the SequenceInfo to shared memory: every layer reads it, and L1 is too small to keep it.
  if (const int at = thread_index() * vector_size; at < int{sizeof(SequenceInfo) / sizeof(Half)})
    store(shared_at<Half>(config.shared().info) + at,
          load_packed(reinterpret_cast<const Half*>(params.info) + at));
  sync_block();
  wait_for_previous_kernel();
  if (warp_index() >= PersistentStep::warps) {
    give_up_registers();
    if (elected()) produce(params, weights);
    return;
  }

  take_registers();
  for (int half = params.first_half; half < params.end_half; ++half) {
    LayerBlock<config> layer(params, half / 2, weights);
    const bool attends = params.layers[half / 2].attends;
    if (half % 2 == 0) {
      attends ? layer.into_attention() : layer.into_deltanet();
      continue;
    }
    attends ? layer.out_of_attention() : layer.out_of_deltanet();
    layer.mlp();
  }
}

}  // namespace deltatune::kernels
