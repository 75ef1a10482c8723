#include "runtime/cache/snapshot.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/support/errors.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune {
namespace {

/// One matrix's rows in one page.
struct Run {
  std::size_t in_page, in_dense, bytes;
};

std::vector<Run> runs_of_page(const CacheLayout& layout, std::size_t page, int length, int dense_rows) {
  const std::size_t first = page * layout.page_tokens;
  const std::size_t rows = std::min<std::size_t>(layout.page_tokens, length - first);
  std::vector<Run> runs(layout.matrices);
  for (std::size_t matrix = 0; matrix < runs.size(); ++matrix) {
    runs[matrix] = {layout.offset_of(matrix, 0), (matrix * dense_rows + first) * layout.row_bytes(),
                    rows * layout.row_bytes()};
  }
  return runs;
}

/// Not zeroed, as one thread touching all of it would take longer than the rest.
std::byte* allocate_kv(Snapshot& snapshot, std::size_t bytes) {
  const std::shared_ptr<std::byte[]> storage = std::make_unique_for_overwrite<std::byte[]>(bytes);
  snapshot.kv = {storage.get(), bytes};
  snapshot.kv_storage = storage;
  return storage.get();
}

Snapshot converted(const Snapshot& snapshot, DataType type) {
  constexpr std::size_t piece = 1 << 16;
  const std::size_t count = snapshot.kv.size() / size_of(snapshot.kv_type);
  Snapshot result = snapshot;
  result.kv_type = type;
  std::byte* kv = allocate_kv(result, count * size_of(type));
  parallel_for((count + piece - 1) / piece, [&](std::size_t index) {
    std::vector<float> values(std::min(piece, count - index * piece));
    widen(snapshot.kv_type, &snapshot.kv[index * piece * size_of(snapshot.kv_type)], values);
    narrow(values, type, kv + index * piece * size_of(type));
  });
  if (!all_finite(type, result.kv)) {
    throw unavailable(
        "the saved keys and values overflow the {} that this card computes in; use --device cpu",
        name_of(type));
  }
  return result;
}

}  // namespace

Snapshot take_snapshot(const SequenceCache& sequence) {
  const CacheLayout& layout = sequence.pool().layout();
  const auto download = [&](const float* from, std::size_t count) {
    std::vector<float> values(count);
    if (count > 0) sequence.lock()->download(values.data(), from, count * sizeof(float));
    return values;
  };
  const int length = sequence.length();
  Snapshot snapshot{.length = length,
                    .recurrent = download(sequence.state().recurrent, layout.recurrent),
                    .history = download(sequence.state().convolution, layout.convolution),
                    .kv_type = layout.kv_type};
  if (length == 0) return snapshot;
  snapshot.hidden = sequence.hidden();
  snapshot.logits = sequence.logits();

  std::byte* kv = allocate_kv(snapshot, length * layout.token_bytes());
  std::vector<std::byte> page(layout.page_bytes());
  for (std::size_t i = 0; !page.empty() && i < layout.pages_for(length); ++i) {
    sequence.lock()->download(page.data(), sequence.page_table()[i], page.size());
    for (const Run& run : runs_of_page(layout, i, length, length))
      std::memcpy(kv + run.in_dense, &page[run.in_page], run.bytes);
  }
  return snapshot;
}

void restore_snapshot(SequenceCache& sequence, const Snapshot& snapshot, int token_count) {
  const CacheLayout& layout = sequence.pool().layout();
  // All that can be refused comes first, so that a refusal changes nothing.
  if (snapshot.kv_type != layout.kv_type)
    return restore_snapshot(sequence, converted(snapshot, layout.kv_type), token_count);
  sequence.unshare();
  sequence.reserve(snapshot.length);

  const auto upload = [&](void* to, std::span<const std::byte> from) {
    if (from.empty()) return;
    sequence.pool().with_room(
        sequence.stream(), [&](const DeviceLock& device) { device->upload(to, from.data(), from.size()); });
  };
  std::vector<std::byte> page(layout.page_bytes());
  for (std::size_t i = 0; i < layout.pages_for(snapshot.length); ++i) {
    for (const Run& run : runs_of_page(layout, i, snapshot.length, snapshot.length))
      std::memcpy(&page[run.in_page], &snapshot.kv[run.in_dense], run.bytes);
    upload(sequence.page_table()[i], page);
  }
  const StateArrays state = sequence.state();
  upload(state.recurrent, std::as_bytes(std::span(snapshot.recurrent)));
  upload(state.convolution, std::as_bytes(std::span(snapshot.history)));
  upload(state.hidden, std::as_bytes(std::span(snapshot.hidden)));
  upload(state.logits, std::as_bytes(std::span(snapshot.logits)));
  sequence.lock()->synchronize();

  const auto logits = std::span(snapshot.logits).first(snapshot.length == 0 ? 0 : token_count);
  sequence.commit(snapshot.length, static_cast<Token>(std::ranges::max_element(logits) - logits.begin()));
}

Buffer gather_kv(const SequenceCache& sequence, int rows) {
  CachePool& pool = sequence.pool();
  Buffer dense;
  pool.with_room(sequence.stream(), [&](const DeviceLock& device) {
    dense = pool.allocate(device, rows * pool.layout().token_bytes());
    for (std::size_t i = 0; i < pool.layout().pages_for(sequence.length()); ++i) {
      for (const Run& run : runs_of_page(pool.layout(), i, sequence.length(), rows))
        device->copy(dense.get() + run.in_dense, sequence.page_table()[i] + run.in_page, run.bytes);
    }
    device->synchronize();
  });
  return dense;
}

}  // namespace deltatune
