#include <set>

#include "runtime/engine/weights.hpp"
#include "runtime/ops/attention/attention.hpp"
#include "runtime/support/parallel.hpp"
#include "tuner/workloads/operations.hpp"

namespace deltatune {
namespace {

constexpr std::size_t attention_width = kernels::attention_dim;

class AttentionWorkload : public OpBenchmark {
 public:
  AttentionWorkload(Device& device, const Problem& problem, int tokens, bool core)
      : OpBenchmark(device, problem), tokens_(tokens), core_(core) {
    start_sequences(LayerKind::attention, tokens, position_);
    sequences_->fill_caches();
    results_ = {out_.part(0, tokens_ * heads_.out_width())};
    // A quantised cache is no array of numbers, so it is checked through the output alone.
    if (!heads_.is_quantised()) results_.push_back(sequences_->cache(checked_));

    const DeviceSpan turns = allocate(DataType::f32, 2 * turns_.size());
    device.upload(turns.data, turns_.data(), turns_.size() * sizeof(double));
    mixer_ = {
        .infos = device_infos_,
        .weights = {upload(query_norm_).as<float>(), upload(key_norm_).as<float>(), turns.as<double>(),
                    problem.shape.norm_epsilon},
        .projected = first_of_all(upload_rows(projected_, heads_.projected_width())),
        .queries = core ? upload(queries_, heads_.kv * query_rows_ * attention_width).as<Half>() : nullptr,
        .out = first_of_all(out_)};
    for (const int kv_head : std::set{0, heads_.kv - 1}) sample(kv_head);
  }

 private:
  [[nodiscard]] Operands operands(int /*run*/) const override {
    return AttentionOperands{mixer_, sequences_->infos()};
  }

  void prepare() override {
    out_.poison();
    const std::size_t end = position_ + tokens_;
    for (std::size_t row = position_, rows = 0; !core_ && row < end; row += rows) {
      rows = std::min(end - row, kernels::page_tokens - row % kernels::page_tokens);
      for (int matrix = 0; matrix < 2 * heads_.kv; ++matrix)
        sequences_->rows(checked_, matrix, row, rows).poison();
    }
  }

  /// The first and last tokens and some between, each with another head of the group.
  void sample(int kv_head) {
    std::vector<oracle::Values> keys(position_ + tokens_);
    std::vector<oracle::Values> values(keys.size());
    parallel_for(keys.size(), [&](std::size_t row) {
      const bool given = core_ || row < static_cast<std::size_t>(position_);
      keys[row] = given ? sequences_->filled_row(kv_head, row)
                        : stored(prepared(row - position_, heads_.k(kv_head), key_norm_));
      values[row] = given ? sequences_->filled_row(heads_.kv + kv_head, row)
                          : stored(projected(row - position_, heads_.v(kv_head)));
    });

    constexpr std::size_t samples = 12;
    const std::size_t first = output_samples_.size();
    output_samples_.resize(first + samples);
    if (!heads_.is_quantised()) state_samples_.resize(first + samples);
    parallel_for(samples, [&](std::size_t i) {
      const std::size_t token = (tokens_ - 1) * i / (samples - 1);
      const std::size_t last = position_ + token;
      const int member = static_cast<int>(i) % heads_.group();
      const int head = kv_head * heads_.group() + member;
      const oracle::Values query =
          core_ ? queries_.run((kv_head * query_rows_ + token * heads_.group() + member) * attention_width,
                               attention_width)
                : prepared(token, kernels::AttentionHeads::q(head), query_norm_);
      oracle::Values gate = projected(token, kernels::AttentionHeads::gate(head));
      for (double& value : gate) value = oracle::sigmoid(value);
      output_samples_[first + i].add(
          out_, (token * heads_.queries + head) * attention_width,
          oracle::times(oracle::attend(query, std::span(keys).first(last + 1), values), gate));
      if (heads_.is_quantised()) return;
      state_samples_[first + i].add(sequences_->rows(checked_, kv_head, last), 0, keys[last]);
      state_samples_[first + i].add(sequences_->rows(checked_, heads_.kv + kv_head, last), 0, values[last]);
    });
  }

  /// Quantising is the user's choice and no error of the kernels, so the oracle does it too.
  [[nodiscard]] oracle::Values stored(const oracle::Values& row) const {
    return heads_.is_quantised() ? sequences_->as_cached(row) : row;
  }

  [[nodiscard]] oracle::Values projected(std::size_t token, int column) const {
    return projected_.run(token * heads_.projected_width() + column, attention_width);
  }

  [[nodiscard]] oracle::Values prepared(std::size_t token, int column, const Pattern& norm) const {
    const oracle::Values normed =
        oracle::normalised(projected(token, column), attention_width, problem_.shape.norm_epsilon);
    return oracle::rotated(oracle::times(normed, norm.run(0, attention_width)), turns_,
                           position_ + static_cast<int>(token));
  }

  std::size_t tokens_;
  bool core_;
  int checked_ = problem_.key.sequences - 1;
  int position_ = problem_.key.context;
  kernels::AttentionHeads heads_ = attention_heads(problem_);
  std::size_t query_rows_ = query_rows(problem_);

  Pattern projected_{half_, noise(1, noise_period)};
  Pattern queries_{half_, noise(3, noise_period)};
  Pattern query_norm_{DataType::f32, noise(4, attention_width, 0.1F, 1.5F)};
  Pattern key_norm_{DataType::f32, noise(5, attention_width, 0.1F, 1)};
  std::vector<double> turns_ = turns_per_position(problem_.shape);

  DeviceSpan out_ = allocate_rows(heads_.out_width());
  kernels::AttentionMixer mixer_{};
};

}  // namespace

std::unique_ptr<OpBenchmark> attention_mixer(Device& device, const Problem& problem, int tokens) {
  return std::make_unique<AttentionWorkload>(device, problem, tokens, false);
}
std::unique_ptr<OpBenchmark> attention_core(Device& device, const Problem& problem, int tokens) {
  return std::make_unique<AttentionWorkload>(device, problem, tokens, true);
}

}  // namespace deltatune
