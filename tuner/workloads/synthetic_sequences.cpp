#include "tuner/workloads/synthetic_sequences.hpp"

namespace deltatune {

SyntheticSequences::SyntheticSequences(Device& device, const ModelShape& shape, int count, int position,
                                       int tokens, int rows)
    : device_(device),
      layout_(device_layout(shape, device.info().target)),
      pages_(layout_.pages_for(position + tokens)),
      windows_(device),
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

std::size_t SyntheticSequences::index_of(int matrix, std::size_t token) const {
  const std::size_t page = pages_ - 1 - token / layout_.page_tokens;
  const int row = static_cast<int>(token % layout_.page_tokens);
  return (page * layout_.page_bytes() + layout_.offset_of(matrix, row)) / sizeof(kernels::Half);
}

}  // namespace deltatune
