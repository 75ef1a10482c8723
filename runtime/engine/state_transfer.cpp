#include "runtime/engine/state_transfer.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/support/errors.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

/// About a millisecond's worth.
constexpr std::size_t bytes_per_turn = 16 << 20;

template <class Move>
void in_pieces(std::size_t bytes, Move move) {
  for (std::size_t first = 0; first < bytes; first += bytes_per_turn)
    move(first, std::min(bytes_per_turn, bytes - first));
}

void download(const TakeTurn& turn, std::byte* to, std::span<const std::byte> from) {
  in_pieces(from.size(),
            [&](std::size_t first, std::size_t bytes) { turn()->download(to + first, &from[first], bytes); });
}

void upload(const TakeTurn& turn, void* to, std::span<const std::byte> from) {
  in_pieces(from.size(), [&](std::size_t first, std::size_t bytes) {
    turn()->upload(static_cast<std::byte*>(to) + first, &from[first], bytes);
  });
}

/// Not zeroed, as one thread touching every page would take longer than all the rest.
std::byte* allocate_cache(Snapshot& snapshot, std::size_t bytes) {
  const std::shared_ptr<std::byte[]> storage = std::make_unique_for_overwrite<std::byte[]>(bytes);
  snapshot.kv = {storage.get(), bytes};
  snapshot.kv_storage = storage;
  return storage.get();
}

}  // namespace

std::vector<float> download_floats(const TakeTurn& turn, const float* from, std::size_t count) {
  std::vector<float> values(count);
  download(turn, reinterpret_cast<std::byte*>(values.data()), std::as_bytes(std::span(from, count)));
  return values;
}

Snapshot download_state(const TakeTurn& turn, const StateMemory& memory, int length, DataType half_type) {
  const StateSizes& sizes = memory.sizes();
  const kernels::Step at = memory.step(0, length);
  Snapshot snapshot{.length = length,
                    .recurrent = download_floats(turn, at.recurrent, sizes.recurrent),
                    .history = download_floats(turn, at.history, sizes.history),
                    .kv_type = half_type};
  if (length == 0) return snapshot;
  std::byte* to = allocate_cache(snapshot, length * sizes.bytes_per_token());
  for (std::size_t matrix = 0; matrix < sizes.cache_matrices; ++matrix) {
    for (const std::span<std::byte> rows : memory.cached_rows(matrix, length)) {
      download(turn, to, rows);
      to += rows.size();
    }
  }
  snapshot.hidden = download_floats(turn, at.hidden, sizes.hidden);
  snapshot.logits = download_floats(turn, at.logits, sizes.logits);
  return snapshot;
}

Snapshot converted(const Snapshot& snapshot, DataType half_type) {
  constexpr std::size_t piece = 1 << 16;
  const std::size_t count = snapshot.kv.size() / size_of(snapshot.kv_type);
  Snapshot result = snapshot;
  result.kv_type = half_type;
  std::byte* cache = allocate_cache(result, count * size_of(half_type));
  parallel_for((count + piece - 1) / piece, [&](std::size_t index) {
    std::vector<float> values(std::min(piece, count - index * piece));
    std::byte* to = cache + index * piece * size_of(half_type);
    widen(snapshot.kv_type, &snapshot.kv[index * piece * size_of(snapshot.kv_type)], values);
    narrow(values, half_type, to);
    widen(half_type, to, values);
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
      throw unavailable(
          "the saved keys and values overflow the {} that this card computes in; use --device cpu",
          name_of(half_type));
    }
  });
  return result;
}

void upload_state(const TakeTurn& turn, const StateMemory& memory, const Snapshot& snapshot) {
  for (std::size_t matrix = 0; matrix < memory.sizes().cache_matrices; ++matrix) {
    const std::span<std::byte> rows = memory.cached_rows(matrix, snapshot.length)[1];
    upload(turn, rows.data(), snapshot.kv.subspan(matrix * rows.size(), rows.size()));
  }
  const kernels::Step at = memory.step(0, snapshot.length);
  const auto send = [&](float* to, std::span<const float> from) { upload(turn, to, std::as_bytes(from)); };
  send(at.recurrent, snapshot.recurrent);
  send(at.history, snapshot.history);
  send(at.hidden, snapshot.hidden);
  send(at.logits, snapshot.logits);
  turn()->synchronize();
}

}  // namespace deltatune
