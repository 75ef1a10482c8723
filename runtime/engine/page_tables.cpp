#include "runtime/engine/page_tables.hpp"

#include "kernels/attention/mixer.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {

using kernels::AddressWindow;
using kernels::Half;

static_assert(AddressWindow::row_bytes == kernels::attention_dim * sizeof(Half));

CacheLayout device_layout(const ModelShape& shape, const Target& target, int kv_bits) {
  return {shape, target.half_type(), kernels::page_tokens, kv_bits};
}

kernels::SequenceInfo make_sequence_info(const CacheLayout& layout, const StateArrays& state,
                                         std::span<std::byte* const> pages, int position, int tokens) {
  return {.cache = {reinterpret_cast<Half* const*>(pages.data()), layout.page_tokens,
                    static_cast<int>(layout.matrices_per_layer) * layout.page_tokens},
          .tokens = tokens,
          .position = position,
          .recurrent = state.recurrent,
          .conv_state = state.convolution,
          .hidden = state.hidden,
          .logits = state.logits};
}

AddressWindows::AddressWindows(Device& device, const CacheLayout& layout) : device_(device) {
  if (device.info().target.has_wgmma() && layout.kv_format.type)
    maps_ = device.allocate(AddressWindow::count * sizeof(AddressWindow));
}

void AddressWindows::cover(const Half* page) {
  if (!maps_) return;
  const auto address = reinterpret_cast<std::uintptr_t>(page);
  const int index = AddressWindow::index_of(address);
  if (address % AddressWindow::row_bytes != 0 || index + 1 >= AddressWindow::count)
    throw unavailable("the driver put a KV page at {:#x}, where TMA cannot reach it", address);
  if (!is_mapped_[index]) map(index);
  if (!is_mapped_[index + 1]) map(index + 1);  // The page may reach into the next window.
}

void AddressWindows::map(int index) {
  const auto in_blocks_of = [&](int rows) {
    return device_.map_tiles({reinterpret_cast<const void*>(AddressWindow::start_of(index)),
                              AddressWindow::rows + rows, kernels::attention_dim, kernels::attention_dim,
                              rows});
  };
  const AddressWindow window{in_blocks_of(kernels::narrow_key_block), in_blocks_of(kernels::wide_key_block)};
  device_.upload(on_device() + index, &window, sizeof window);
  is_mapped_[index] = true;
}

std::vector<Half*> pack_page_tables(std::span<kernels::SequenceInfo> infos, Half** on_device,
                                    AddressWindows& windows) {
  std::vector<Half*> list;
  const auto add = [&](Half* const* pages, int tokens) {
    Half** const placed = on_device + list.size();
    list.insert(list.end(), pages, pages + kernels::ceil_div(tokens, kernels::page_tokens));
    return placed;
  };
  // Sequences that continue the same prefix share its page table.
  Half* const* last_prefix = nullptr;
  Half** placed_prefix = nullptr;
  for (kernels::SequenceInfo& info : infos) {
    if (info.prefix.pages != last_prefix) placed_prefix = add(info.prefix.pages, info.prefix_tokens);
    last_prefix = std::exchange(info.prefix.pages, placed_prefix);
    info.cache.pages = add(info.cache.pages, info.position + info.tokens - info.prefix_tokens);
    info.windows = windows.on_device();
  }
  for (const Half* page : list) windows.cover(page);
  return list;
}

}  // namespace deltatune
