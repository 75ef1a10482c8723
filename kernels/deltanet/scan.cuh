// Phase 2 of the chunked form with the state in registers: the outputs of one segment of one head, from the
// segment's start state. They are transposed back through shared memory, and the gated norm is fused if the
// block has the whole head.
// Grid: J-splits, value heads, and either segments or sequences.
#pragma once

#include "kernels/deltanet/scanner.cuh"

namespace deltatune::kernels {

/// Takes a chunk's outputs from the registers, where they are transposed, to their rows in global memory.
template <Scan config>
class ChunkWriter {
  static constexpr ScanShape shape = config.shape;
  static constexpr DeltaHeads heads = shape.heads;
  static constexpr int lanes_per_row = shape.width() / vector_size;
  static constexpr int rows_at_once = shape.threads() / lanes_per_row;
  static constexpr int rounds = shape.chunk / rows_at_once;

 public:
  DT_DEVICE ChunkWriter(const DeltaSequence<heads>& sequence, int head, int first_value)
      : sequence_(sequence),
        z_column_(heads.z(head) + first_value),
        out_column_(out_column(sequence.mixer, heads, head) + first_value) {}

  /// Double-buffered, so that one barrier per chunk is enough.
  static DT_DEVICE SharedTile staged(u32 index) {
    return tile_at(shape.shared().out + index % 2 * shape.chunk * shape.width() * 2, shape.chunk);
  }

  /// Prefetches the chunk's z, a whole step before it is needed.
  DT_DEVICE void expect(int index) {
    if (!normed_) return;
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const int token = smaller(index * shape.chunk + row(round), sequence_.tokens - 1);
      z_[round] = load_packed(sequence_.projected(token) + z_column_ + column());
    }
  }

  DT_DEVICE void write(int index) const {
    Packed out[rounds];
    DT_UNROLL
    for (int round = 0; round < rounds; ++round)
      out[round] = load_packed(staged(index).at(row(round), column()));
    if (normed_) {
      DT_UNROLL
      for (int round = 0; round < rounds; ++round)
        out[round] = narrow(gated_norm(sequence_.mixer.weights, widen(out[round]), widen(z_[round])));
    }
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const int token = index * shape.chunk + row(round);
      if (token < sequence_.tokens) store(sequence_.out(token) + out_column_ + column(), out[round]);
    }
  }

 private:
  static DT_DEVICE int row(int round) { return thread_index() / lanes_per_row + round * rows_at_once; }
  static DT_DEVICE int column() { return thread_index() % lanes_per_row * vector_size; }

  const DeltaSequence<heads>& sequence_;
  int z_column_, out_column_;
  bool normed_ = config.applies_gated_norm() && sequence_.mixer.projected != nullptr;
  Packed z_[rounds] = {};
};

template <Scan config>
DT_DEVICE void run(const ScanParams& params) {
  constexpr ScanShape shape = config.shape;
  const int head = block_y();
  const bool in_segments = params.segments.count > 1;
  const int segment = in_segments ? block_z() : 0;
  const DeltaSequence<shape.heads> sequence{params.mixer, in_segments ? 0 : block_z()};
  const int chunks = ceil_div(sequence.tokens, shape.chunk);
  const ChunkRange range = chunks_of_segment(params.segments, chunks, segment);
  const bool leaves_state = range.end == chunks && !sequence.read_only;
  Scanner<shape> scanner(params, sequence, head, block_x());
  ChunkWriter<config> writer(sequence, head, block_x() * shape.width());
  float* stored = sequence.state(head);
  wait_for_previous_kernel();
  release_next_kernel();
  if (range.first >= range.end) return;

  scanner.begin(range, true);
  const i64 slot = i64{segment} * shape.heads.values + head;
  const float* start = in_segments ? params.segments.starts + slot * state_size : stored;
  scanner.state = load_accumulator<delta_dim>(start + scanner.value() * delta_dim);

  for (int index = range.first; index < range.end; ++index) {
    const auto write_the_one_before = [&] {
      if (index > range.first) writer.write(index - 1);
      writer.expect(index);
    };
    scanner.advance(index - range.first, write_the_one_before, [&](const Accumulator<shape.chunk>& out) {
      store_fragment<true>(writer.staged(index).from(0, scanner.local_value()), rounded(out));
    });
  }
  writer.write(range.end - 1);
  if (leaves_state) store_accumulator(stored + scanner.value() * delta_dim, scanner.state);
}

}  // namespace deltatune::kernels
