#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/support/parallel.hpp"
#include "tuner/workloads/operations.hpp"

namespace deltatune {
namespace {

using kernels::conv_taps;
using kernels::state_size;
constexpr std::size_t delta_width = kernels::delta_dim;

/// Runs a few heads through the recurrence, on whatever a subclass feeds it.
class DeltaNetBenchmark : public OpBenchmark {
 protected:
  DeltaNetBenchmark(Device& device, const Problem& problem, int tokens, bool zero_state)
      : OpBenchmark(device, problem),
        tokens_(tokens),
        start_{DataType::f32, zero_state ? std::vector{0.0F} : noise(9, noise_period, 0.3F)} {
    start_sequences(LayerKind::deltanet, tokens, 0);
    state_ = span_of(DataType::f32, sequences_->infos().back().recurrent,
                     std::size_t{1} * heads_.values * state_size);
    results_ = {out_.part(0, tokens_ * heads_.out_width()), state_};
    mixer_ = {.infos = device_infos_, .out = first_of_all(out_)};
  }

  [[nodiscard]] Operands operands(int /*run*/) const override { return mixer_; }

  void prepare() override {
    out_.poison();
    state_.tile(start_.values());
  }

  /// `advance(rule, head, token)` gives a token's output. Of long prompts only some tokens' are compared.
  template <class Advance>
  void sample(Advance advance) {
    const std::size_t samples = std::min(heads_.values, 4);
    const std::size_t every = tokens_ <= 512 ? 1 : tokens_ / 128 | 1;
    output_samples_.resize(samples);
    state_samples_.resize(samples);
    parallel_for(samples, [&](std::size_t i) {
      // Spread over the heads, and one of each remainder by four.
      const int head = static_cast<int>(heads_.values / 4 * i / 4 * 4 + i);
      oracle::DeltaRule rule(start_.run(std::size_t{1} * head * state_size, state_size), delta_width);
      for (std::size_t token = 0; token < tokens_; ++token) {
        const oracle::Values out = advance(rule, head, token);
        if ((tokens_ - 1 - token) % every == 0)
          output_samples_[i].add(out_, (token * heads_.values + head) * delta_width, out);
      }
      state_samples_[i].add(state_, std::size_t{1} * head * state_size, rule.state());
    });
  }

  std::size_t tokens_;
  kernels::DeltaHeads heads_ = delta_heads(problem_.shape);
  std::size_t channels_ = heads_.channels();
  kernels::DeltaMixer mixer_{};

 private:
  Pattern start_;
  DeviceSpan out_ = allocate_rows(heads_.out_width());
  DeviceSpan state_{};
};

class MixerWorkload : public DeltaNetBenchmark {
 public:
  MixerWorkload(Device& device, const Problem& problem, int tokens)
      : DeltaNetBenchmark(device, problem, tokens, false) {
    conv_state_ = span_of(DataType::f32, sequences_->infos().back().conv_state, (conv_taps - 1) * channels_);
    results_.push_back(conv_state_);
    mixer_.weights = {upload(taps_).as<Half>(), upload(decay_rate_, heads_.values).as<float>(),
                      upload(dt_bias_).as<float>(), upload(norm_).as<float>(), problem.shape.norm_epsilon};
    mixer_.projected = first_of_all(upload_rows(projected_, heads_.projected_width()));
    sample([&](oracle::DeltaRule& rule, int head, std::size_t token) { return advance(rule, head, token); });
    for (std::size_t i = 0; i < conv_taps - 1; ++i)
      state_samples_.emplace_back().add(conv_state_, i * channels_, before_conv(tokens_ + i, 0, channels_));
  }

 private:
  void prepare() override {
    DeltaNetBenchmark::prepare();
    conv_state_.tile(remembered_.values());
  }

  /// Rows are counted from the oldest in the convolution state.
  [[nodiscard]] oracle::Values before_conv(std::size_t row, int column, std::size_t count) const {
    return row < conv_taps - 1
               ? remembered_.run(row * channels_ + column, count)
               : projected_.run((row - (conv_taps - 1)) * heads_.projected_width() + column, count);
  }

  [[nodiscard]] oracle::Values convolved(std::size_t token, int column) const {
    oracle::Values sums(delta_width);
    for (std::size_t tap = 0; tap < conv_taps; ++tap) {
      const oracle::Values terms = oracle::times(before_conv(token + tap, column, delta_width),
                                                 taps_.run(tap * channels_ + column, delta_width));
      for (std::size_t i = 0; i < delta_width; ++i) sums[i] += terms[i];
    }
    std::transform(sums.begin(), sums.end(), sums.begin(), oracle::silu);
    return sums;
  }

  oracle::Values advance(oracle::DeltaRule& rule, int head, std::size_t token) const {
    const std::size_t row = token * heads_.projected_width();
    const double log_decay = decay_rate_[head] * std::numbers::ln2 *
                             std::log1p(std::exp(projected_[row + heads_.alpha(head)] + dt_bias_[head]));
    const oracle::Values out = rule.info(oracle::normalised(convolved(token, heads_.q(head)), 1, 1e-6),
                                         oracle::normalised(convolved(token, heads_.k(head)), 1, 1e-6),
                                         convolved(token, heads_.v(head)), log_decay,
                                         oracle::sigmoid(projected_[row + heads_.beta(head)]));
    oracle::Values gate = projected_.run(row + heads_.z(head), delta_width);
    std::transform(gate.begin(), gate.end(), gate.begin(), oracle::silu);
    return oracle::times(oracle::times(oracle::normalised(out, delta_width, problem_.shape.norm_epsilon),
                                       norm_.run(0, delta_width)),
                         gate);
  }

  Pattern projected_{half_, noise(1, noise_period)};
  Pattern remembered_{half_, noise(2, (conv_taps - 1) * channels_)};
  Pattern taps_{half_, noise(3, conv_taps* channels_, 0.4F)};
  Pattern decay_rate_{DataType::f32, {0, -0.1F, -0.003F, -4}};
  Pattern dt_bias_{DataType::f32, noise(4, heads_.values, 0.3F)};
  Pattern norm_{DataType::f32, noise(5, delta_width, 0.1F, 1)};
  DeviceSpan conv_state_{};
};

class CoreWorkload : public DeltaNetBenchmark {
 public:
  CoreWorkload(Device& device, const Problem& problem, const DeltaInputs& inputs)
      : DeltaNetBenchmark(device, problem, inputs.tokens, inputs.zero_state) {
    const Pattern rows(half_, normalised_rows(inputs.key_cosine));
    std::vector<float> gates = noise(3, tokens_ * heads_.values * 2);
    for (std::size_t i = 0; i < gates.size(); i += 2) {
      const int head = static_cast<int>(i / 2 % heads_.values);
      gates[i] = static_cast<float>(inputs.log_decay(head, gates[i]) * std::numbers::log2e);
      gates[i + 1] = static_cast<float>(inputs.beta(head, gates[i + 1]));
    }
    mixer_.normalised = upload_padded(rows, channels_).as<Half>();
    mixer_.gates = upload_padded({DataType::f32, gates}, std::size_t{2} * heads_.values).as<kernels::Gates>();

    sample([&](oracle::DeltaRule& rule, int head, std::size_t token) {
      const auto part = [&](int column) { return rows.run(token * channels_ + column, delta_width); };
      const float* gate = &gates[(token * heads_.values + head) * 2];
      return rule.info(part(heads_.q(head)), part(heads_.k(head)), part(heads_.v(head)),
                       gate[0] * std::numbers::ln2, gate[1]);
    });
  }

 private:
  /// Long prompts repeat these.
  [[nodiscard]] std::vector<float> normalised_rows(float key_cosine) const {
    constexpr std::size_t most_rows = 521;
    std::vector<float> rows = noise(1, std::min(tokens_, most_rows) * channels_);
    const std::vector<float> common = noise(2, channels_);
    for (std::size_t first = 0; first < rows.size(); first += delta_width) {
      const int column = static_cast<int>(first % channels_);
      if (column >= heads_.v(0)) continue;
      const double shared = column >= heads_.k(0) ? key_cosine : 0;
      oracle::Values head(delta_width);
      for (std::size_t i = 0; i < delta_width; ++i)
        head[i] = std::sqrt(shared) * common[column + i] + std::sqrt(1 - shared) * rows[first + i];
      head = oracle::normalised(head, 1, 0);
      std::copy(head.begin(), head.end(), &rows[first]);
    }
    return rows;
  }

  DeviceSpan upload_padded(const Pattern& pattern, std::size_t width) {
    const std::size_t rows = round_up(problem_.key.tokens, kernels::largest_chunk);
    const DeviceSpan span = upload(pattern, rows * width);
    span.part(tokens_ * width, (rows - tokens_) * width).zero();
    return span;
  }
};

}  // namespace

std::unique_ptr<OpBenchmark> deltanet_mixer(Device& device, const Problem& problem, int tokens) {
  return std::make_unique<MixerWorkload>(device, problem, tokens);
}
std::unique_ptr<OpBenchmark> deltanet_core(Device& device, const Problem& problem,
                                           const DeltaInputs& inputs) {
  return std::make_unique<CoreWorkload>(device, problem, inputs);
}

double usual_log_decay(double draw) { return std::log(oracle::sigmoid(draw)) / 16; }

}  // namespace deltatune
