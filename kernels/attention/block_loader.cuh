// The producer of FlashWgmma, for each format of the cache: brings a block of keys or values into a pipeline
// stage, as Halves.
#pragma once

#include "kernels/attention/paged_head.cuh"
#include "kernels/tiles/pipeline.cuh"

namespace deltatune::kernels {

/// One thread loads by TMA, through the tensor map of the address window that each block lies in.
template <FlashWgmma config, int kv_bits>
class BlockLoader {
  static constexpr FlashShape shape = config.shape;

 public:
  static constexpr int threads = 1, arrivals = 1, registers = 40;

  explicit DT_DEVICE BlockLoader(const SequenceInfo& info) : windows_(info.windows) {}

  DT_DEVICE void prepare(const Half* block) {
    const AddressWindow& window = windows_[AddressWindow::index_of(reinterpret_cast<u64>(block))];
    const TensorMap* map =
        shape.key_block == wide_key_block ? &window.in_wide_blocks : &window.in_narrow_blocks;
    if (map != map_) acquire_map(*map);
    map_ = map;
  }

  DT_DEVICE void load(SharedTile to, const Half* block, const Pipeline<shape.stages>& pipeline, int step) {
    Barrier& landed = pipeline.claim(step, shape.block_bytes());
    prepare(block);
    tma_load_tile<attention_dim>(to, *map_, AddressWindow::row_of(reinterpret_cast<u64>(block)), 0, landed);
  }

 private:
  const AddressWindow* windows_;
  const TensorMap* map_ = nullptr;
};

/// The whole warpgroup dequantizes, a row to a warp, with as many rows in flight as its registers hold.
template <FlashWgmma config>
class BlockLoader<config, 8> {
  static constexpr FlashShape shape = config.shape;
  static constexpr int stride = shape.heads.cache_stride();
  static constexpr int warps = warpgroup_size / warp_size;
  static constexpr int rounds = shape.key_block / warps;
  static constexpr int in_flight = config.is_short_of_registers() ? 8 : rounds;

 public:
  static constexpr int threads = warpgroup_size, registers = 72;
  static constexpr int arrivals = 2 * warps;  ///< A warp arrives to claim a stage, and again when it is done.

  explicit DT_DEVICE BlockLoader(const SequenceInfo& /*info*/) {}
  DT_DEVICE void prepare(const Half* /*block*/) {}

  DT_DEVICE void load(SharedTile to, const Half* block, const Pipeline<shape.stages>& pipeline, int step) {
    const int warp = static_cast<u32>(warp_index()) % warps;
    const int channel = lane_index() * vector_size;
    // Then only the first rows wait for DRAM.
    if (warp == 0) prefetch<shape.key_block * stride * 2>(block);
    block += warp * stride;
    QuantisedVector held[in_flight];
    const auto fetch = [&](int round) {
      if (round < rounds)
        held[round % in_flight] = CacheRow<8>::read(block + round * warps * stride, channel);
    };
    DT_UNROLL
    for (int round = 0; round < in_flight; ++round) fetch(round);

    if (lane_index() == 0) static_cast<void>(pipeline.claim(step, 0));
    sync_warp();
    DT_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const int below = round * warps;
      const Packed halves = held[round % in_flight];
      fetch(round + in_flight);
      store(to.from(below / 8 * 8, 0).at(warp + below % 8, channel), halves);
    }
    publish_shared_writes();
    sync_warp();
    if (lane_index() == 0) pipeline.landed(step).arrive();
  }
};

}  // namespace deltatune::kernels
