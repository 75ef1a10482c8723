#include "runtime/cache/snapshot.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// One matrix's rows in one page.
struct Run {
  std::size_t in_page, dense_row, bytes;
};

std::vector<Run> runs_of_page(const CacheLayout& layout, std::size_t page, int length, int dense_rows) {
  const std::size_t first = page * layout.page_tokens;
  const std::size_t rows = std::min<std::size_t>(layout.page_tokens, length - first);
  std::vector<Run> runs(layout.matrices);
  for (std::size_t matrix = 0; matrix < runs.size(); ++matrix) {
    runs[matrix] = {layout.offset_of(matrix, 0), matrix * dense_rows + first, rows * layout.row_bytes()};
  }
  return runs;
}

/// Not zeroed, as one thread touching all of it would take longer than the rest. `mtp_kv` follows `kv`.
std::byte* allocate_kv(Snapshot& snapshot, std::size_t rows, std::size_t mtp_rows) {
  const std::size_t row_bytes = snapshot.kv_format.row_bytes();
  const std::shared_ptr<std::byte[]> storage =
      std::make_unique_for_overwrite<std::byte[]>((rows + mtp_rows) * row_bytes);
  snapshot.kv = {storage.get(), rows * row_bytes};
  snapshot.mtp_kv = {storage.get() + rows * row_bytes, mtp_rows * row_bytes};
  snapshot.kv_storage = storage;
  return storage.get();
}

/// No logit depends on the block, so nothing else would show that it has overflowed.
void drop_mtp_kv_unless_finite(Snapshot& snapshot) {
  if (!snapshot.kv_format.all_finite(snapshot.mtp_kv)) snapshot.mtp_kv = {};
}

Snapshot converted(const Snapshot& snapshot, const KvFormat& format) {
  Snapshot result = snapshot;
  result.kv_format = format;
  const std::size_t row_bytes = snapshot.kv_format.row_bytes();
  std::byte* kv = allocate_kv(result, snapshot.kv.size() / row_bytes, snapshot.mtp_kv.size() / row_bytes);
  snapshot.kv_format.convert(snapshot.kv, format, kv);
  snapshot.kv_format.convert(snapshot.mtp_kv, format, kv + result.kv.size());
  drop_mtp_kv_unless_finite(result);
  if (format.all_finite(result.kv)) return result;
  if (!format.type) throw unavailable("the saved keys and values overflow the 8-bit cache; use kv_bits=16");
  throw unavailable("the saved keys and values overflow the {} that this card computes in; use --device cpu",
                    name_of(*format.type));
}

/// Within the device. Rows that change their format go through the host.
void copy_rows(const DeviceLock& device, std::span<const std::byte> rows, const KvFormat& format,
               std::byte* to, const KvFormat& new_format) {
  if (format == new_format) return device->copy(to, rows.data(), rows.size());
  std::vector<std::byte> on_host(rows.size()),
      copy(rows.size() / format.row_bytes() * new_format.row_bytes());
  device->download(on_host.data(), rows.data(), rows.size());
  format.convert(on_host, new_format, copy.data());
  device->upload(to, copy.data(), copy.size());
}

}  // namespace

Snapshot take_snapshot(const SequenceCache& sequence) {
  const CacheLayout& layout = sequence.pool().layout();
  const int length = sequence.length();
  sequence.settle();
  Snapshot snapshot{.length = length,
                    .recurrent = sequence.download(sequence.state().recurrent, layout.recurrent),
                    .history = sequence.download(sequence.state().convolution, layout.convolution),
                    .kv_format = layout.kv_format};
  if (length == 0) return snapshot;
  snapshot.hidden = sequence.hidden();
  snapshot.logits = sequence.logits();

  std::byte* kv = allocate_kv(snapshot, length * layout.model_matrices,
                              length * (layout.matrices - layout.model_matrices));
  std::vector<std::byte> page(layout.page_bytes());
  for (std::size_t i = 0; !page.empty() && i < layout.pages_for(length); ++i) {
    sequence.lock()->download(page.data(), sequence.page_table()[i], page.size());
    for (const Run& run : runs_of_page(layout, i, length, length))
      std::memcpy(kv + run.dense_row * layout.row_bytes(), &page[run.in_page], run.bytes);
  }
  // These rows are made from whichever token has come next.
  for (std::size_t matrix = layout.model_matrices; matrix < layout.matrices; ++matrix)
    std::memset(kv + ((matrix + 1) * length - 1) * layout.row_bytes(), 0, layout.row_bytes());
  drop_mtp_kv_unless_finite(snapshot);
  return snapshot;
}

void restore_snapshot(SequenceCache& sequence, const Snapshot& snapshot, int token_count) {
  const CacheLayout& layout = sequence.pool().layout();
  // All that can be refused comes first, so that a refusal changes nothing.
  if (snapshot.kv_format != layout.kv_format)
    return restore_snapshot(sequence, converted(snapshot, layout.kv_format), token_count);
  sequence.unshare();
  sequence.reserve(snapshot.length);
  sequence.settle();

  const auto upload = [&](void* to, std::span<const std::byte> from) {
    if (from.empty()) return;
    sequence.pool().with_room(
        sequence.stream(), [&](const DeviceLock& device) { device->upload(to, from.data(), from.size()); });
  };
  std::vector<std::byte> page(layout.page_bytes());
  for (std::size_t i = 0; i < layout.pages_for(snapshot.length); ++i) {
    for (const Run& run : runs_of_page(layout, i, snapshot.length, snapshot.length)) {
      const std::size_t offset = run.dense_row * layout.row_bytes();
      if (offset < snapshot.kv.size()) {
        std::memcpy(&page[run.in_page], &snapshot.kv[offset], run.bytes);
      } else if (!snapshot.mtp_kv.empty()) {
        std::memcpy(&page[run.in_page], &snapshot.mtp_kv[offset - snapshot.kv.size()], run.bytes);
      }
    }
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
  const CacheLayout& layout = pool.layout();
  const KvFormat plain{layout.kv_format.channels, layout.kv_type};
  Buffer dense;
  pool.with_room(sequence.stream(), [&](const DeviceLock& device) {
    dense = pool.allocate(device, rows * layout.model_matrices * plain.row_bytes());
    for (std::size_t i = 0; i < layout.pages_for(sequence.length()); ++i) {
      const std::vector<Run> runs = runs_of_page(layout, i, sequence.length(), rows);
      for (const Run& run : std::span(runs).first(layout.model_matrices)) {
        copy_rows(device, {sequence.page_table()[i] + run.in_page, run.bytes}, layout.kv_format,
                  dense.get() + run.dense_row * plain.row_bytes(), plain);
      }
    }
    device->synchronize();
  });
  return dense;
}

}  // namespace deltatune
