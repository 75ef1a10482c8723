// TMA and mbarriers.
#include <cstdint>
#include <cstring>

#include "tests/simulator/processor.hpp"

namespace deltatune::simulator {
namespace {

constexpr int box_columns = 64;

struct Box {
  TiledMatrix matrix;
  u8* shared;  ///< The block's shared memory.
  u32 address;
  int row, column;

  [[nodiscard]] std::size_t bytes() const { return sizeof(Half) * box_columns * matrix.box_rows; }

  /// Calls `move(element in the box, element in the matrix or null)`.
  template <class Move>
  void for_each(Move move) const {
    auto* data = const_cast<Half*>(static_cast<const Half*>(matrix.data));
    for (int i = 0; i < matrix.box_rows * box_columns; ++i) {
      const std::int64_t at_row = row + i / box_columns;
      const std::int64_t at_column = column + i % box_columns;
      const bool inside = at_row < matrix.rows && at_column < matrix.columns;
      move(*reinterpret_cast<Half*>(shared + swizzled(address + 2 * i)),
           inside ? data + at_row * matrix.row_stride + at_column : nullptr);
    }
  }
};

}  // namespace

TensorMap map_of(const TiledMatrix& matrix) {
  if (reinterpret_cast<std::uintptr_t>(matrix.data) % 16 != 0 || matrix.row_stride % 8 != 0 ||
      matrix.box_rows > 256) {
    Scheduler::fail("invalid tensor map");
  }
  TensorMap map{};
  std::memcpy(map.opaque, &matrix, sizeof matrix);
  return map;
}

void Processor::Barrier::end_phase_if_complete() {
  if (missing > 0 || bytes != 0) return;
  missing = arrivals;
  ++phase;
}

Processor::Barrier& Processor::barrier_at(void* address) {
  const auto found = barriers_.find(address);
  if (found == barriers_.end()) fault("a barrier is used before it is initialised");
  return found->second;
}

void Processor::arrive(void* barrier, int expected_bytes) {
  Barrier& state = barrier_at(barrier);
  if (--state.missing < 0) fault("too many arrivals at a barrier");
  state.bytes += expected_bytes;
  state.end_phase_if_complete();
}

void Processor::wait_for_phase(void* barrier, int phase) {
  const Barrier& state = barrier_at(barrier);
  while (state.phase % 2 == static_cast<u32>(phase) % 2) scheduler_.wait_for_change(state.phase);
}

void Processor::start_load(void* to, std::size_t bytes, void* barrier, Work copy) {
  std::memset(to, 0xff, bytes);
  loads_.emplace_back([&state = barrier_at(barrier), bytes, work = std::move(copy)] {
    work();
    state.bytes -= static_cast<int>(bytes);
    state.end_phase_if_complete();
  });
}

void Processor::load_bytes(void* shared, const void* global, int bytes, void* barrier) {
  require_shared(shared, bytes);
  start_load(shared, bytes, barrier, [=] { std::memcpy(shared, global, bytes); });
}

void Processor::move_box(BoxMove move, Half* box, const TensorMap& map, int row, int column, void* barrier) {
  Box placed{{}, place.shared, static_cast<u32>(reinterpret_cast<u8*>(box) - place.shared), row, column};
  std::memcpy(static_cast<void*>(&placed.matrix), map.opaque, sizeof placed.matrix);
  require_shared(box, placed.bytes());
  if (placed.address % 1024 != 0 || column % 8 != 0) fault("misaligned box");

  if (move == BoxMove::store || move == BoxMove::add) {
    Groups& stores = threads_[place.thread].stores;
    stores.open.emplace_back([this, placed, move] {
      placed.for_each([&](Half value, Half* to) {
        if (to == nullptr) return;
        to->bits = move == BoxMove::add ? pack(half_values[to->bits] + half_values[value.bits], 0, false)
                                        : value.bits;
      });
    });
    return stores.commit();
  }
  start_load(box, placed.bytes(), barrier, [placed] {
    placed.for_each([](Half& to, const Half* from) { to = from != nullptr ? *from : Half{}; });
  });
}

}  // namespace deltatune::simulator
