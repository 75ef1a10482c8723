#include "tuner/workloads/synthetic_sequences.hpp"

namespace deltatune {

SyntheticSequences::SyntheticSequences(Device& device, const CacheLayout& layout, int count, int position,
                                       int tokens, int rows)
    : device_(device),
      layout_(layout),
      pages_(layout_.pages_for(position + tokens)),
      windows_(device, layout),
      states_(device.allocate_zeroed(count * layout_.state_bytes())),
      caches_(device.allocate_zeroed(count * pages_ * layout_.page_bytes())),
      page_tables_(device.allocate(count * pages_ * sizeof(kernels::Half*))) {
  std::vector<std::byte*> pages(count * pages_);
  for (int i = 0; i < count; ++i) {
    const std::span table = std::span(pages).subspan(i * pages_, pages_);
    for (std::size_t page = 0; page < pages_; ++page)
      table[page] = cache(i).data + (pages_ - 1 - page) * layout_.page_bytes();
    const StateArrays state = layout_.arrays_at(states_.get() + i * layout_.state_bytes());
    infos_.push_back(make_sequence_info(layout_, state, table, position, tokens));
    infos_.back().first_row = i * rows;
  }
  const auto list = pack_page_tables(infos_, reinterpret_cast<kernels::Half**>(page_tables_.get()), windows_);
  device.upload(page_tables_.get(), list.data(), std::span(list).size_bytes());
}

DeviceSpan SyntheticSequences::cache(int sequence) const {
  const std::size_t bytes = pages_ * layout_.page_bytes();
  return {&device_, layout_.kv_type, caches_.get() + sequence * bytes, bytes / sizeof(kernels::Half)};
}

DeviceSpan SyntheticSequences::rows(int sequence, int matrix, std::size_t token, std::size_t count) const {
  return cache(sequence).part(offset_of(matrix, token) / sizeof(kernels::Half),
                              count * layout_.row_bytes() / sizeof(kernels::Half));
}

void SyntheticSequences::fill_caches() {
  // A prime, so that a row from the wrong page, head or block is never the same as the right one.
  constexpr std::size_t distinct_rows = 1021;
  noise_.resize(distinct_rows * layout_.row_bytes());
  layout_.kv_format.encode(noise(2, distinct_rows * layout_.kv_format.channels), noise_.data());
  for (int sequence = 0; sequence < std::ssize(infos_); ++sequence) cache(sequence).tile_bytes(noise_);
}

std::vector<double> SyntheticSequences::filled_row(int matrix, std::size_t token) const {
  return decoded(&noise_[offset_of(matrix, token) % noise_.size()]);
}

std::vector<double> SyntheticSequences::as_cached(const std::vector<double>& row) const {
  std::vector<std::byte> bytes(layout_.row_bytes());
  layout_.kv_format.encode(std::vector<float>(row.begin(), row.end()), bytes.data());
  return decoded(bytes.data());
}

std::size_t SyntheticSequences::offset_of(int matrix, std::size_t token) const {
  const std::size_t page = pages_ - 1 - token / layout_.page_tokens;
  return page * layout_.page_bytes() +
         layout_.offset_of(matrix, static_cast<int>(token % layout_.page_tokens));
}

std::vector<double> SyntheticSequences::decoded(const std::byte* row) const {
  std::vector<float> values(layout_.kv_format.channels);
  layout_.kv_format.decode(row, values);
  return {values.begin(), values.end()};
}

}  // namespace deltatune
