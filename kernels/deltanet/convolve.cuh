// Projected rows to normalised q, k, v and gates in one pass: causal convolution, SiLU, L2 norm.
// A thread slides along `run` tokens of eight channels, so sixteen lanes hold a head.
// Grid: blocks of channels, runs of tokens, sequences.
#pragma once

#include "kernels/deltanet/formulas.cuh"

namespace deltatune::kernels {

template <Convolve config>
DT_DEVICE void write_gates(const DeltaSequence<config.heads>& sequence, int first_token) {
  constexpr DeltaHeads heads = config.heads;
  for (int i = block_x() * config.threads() + thread_index(); i < config.spacing * heads.values;
       i += blocks_in_x() * config.threads()) {
    const int token = first_token + i / heads.values;
    const int head = i % heads.values;
    if (token >= sequence.mixer.sequence_rows) return;
    sequence.gates(token)[head] =
        token < sequence.tokens ? gates_of(sequence.mixer.weights, heads, sequence.projected(token), head)
                                : Gates{};
  }
}

template <Convolve config>
DT_DEVICE void run(const DeltaMixer& mixer) {
  constexpr DeltaHeads heads = config.heads;
  constexpr int reach = conv_taps - 1;
  static_assert(config.run >= reach, "only the first run may reach into the convolution state");

  const DeltaSequence<heads> sequence{mixer};
  const int tokens = sequence.tokens;
  const int first_token = block_y() * config.spacing;
  // Threads past the last channel still take part in the shuffles.
  const int own_channel = (block_x() * config.threads() + thread_index()) * vector_size;
  const bool in_range = own_channel < heads.channels();
  const int channel = in_range ? own_channel : 0;

  const Filter filter(mixer.weights, heads, channel);
  float* conv_state = sequence.conv_state() + channel;
  wait_for_previous_kernel();
  release_next_kernel();
  if (first_token >= round_up(tokens, largest_chunk)) return;

  const auto projected = [&](int token) { return load_packed(sequence.projected(token) + channel); };
  const auto remembered = [&](int token) {
    return narrow(load(conv_state + (reach + token) * heads.channels()));
  };
  Packed window[reach + config.run];
  DT_UNROLL
  for (int i = 0; i < reach + config.run; ++i) {
    const int token = first_token + i - reach;
    if (i < reach && first_token == 0) {
      window[i] = in_range ? remembered(token) : Packed{};
    } else {
      window[i] = projected(smaller(token, tokens - 1));
    }
  }
  write_gates<config>(sequence, first_token);

  DT_UNROLL
  for (int i = 0; i < config.run; ++i) {
    const Vector x = filter(window + i);
    const float to_unit_length = inverse_length(x);
    const float scale = first_token + i >= tokens ? 0 : channel < heads.v(0) ? to_unit_length : 1;
    if (in_range) store(sequence.normalised(first_token + i) + channel, x * scale);
  }

  // The one thread that reads a piece of the convolution state also updates it, oldest token first.
  if (first_token > 0 || !in_range || sequence.read_only) return;
  DT_UNROLL
  for (int i = 0; i < reach; ++i) {
    const int token = tokens - reach + i;
    store(conv_state + i * heads.channels(), widen(token < 0 ? remembered(token) : projected(token)));
  }
}

}  // namespace deltatune::kernels
