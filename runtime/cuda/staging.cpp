#include "runtime/cuda/staging.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/support/parallel.hpp"

namespace deltatune::cuda {

Staging::Staging(const Context& context) : context_(context) {
  void* memory = nullptr;
  context.call("allocate pinned memory", &Driver::cuMemHostAlloc, &memory, slots_.size() * slot_bytes, 0U);
  pinned_ = context.own(memory, context.driver().cuMemFreeHost);
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    slots_[i] = {static_cast<std::byte*>(memory) + i * slot_bytes,
                 context.make_event(CU_EVENT_DISABLE_TIMING)};
  }
}

void Staging::upload(void* to, const void* from, std::size_t bytes, CUstream stream) {
  constexpr std::string_view action = "copy to the GPU";
  for_each_piece(bytes, stream, [&](const Slot& slot, std::size_t offset, std::size_t count) {
    std::memcpy(slot.memory, static_cast<const std::byte*>(from) + offset, count);
    context_.call(action, &Driver::cuMemcpyHtoDAsync, address_of(to) + offset, slot.memory, count, stream);
    context_.call(action, &Driver::cuEventRecord, slot.idle.get(), stream);
  });
}

void Staging::download(void* to, const void* from, std::size_t bytes, CUstream stream) {
  constexpr std::string_view action = "copy from the GPU";
  for_each_piece(bytes, stream, [&](const Slot& slot, std::size_t offset, std::size_t count) {
    context_.call(action, &Driver::cuMemcpyDtoHAsync, slot.memory, address_of(from) + offset, count, stream);
    context_.call(action, &Driver::cuEventRecord, slot.idle.get(), stream);
    wait_for(slot);
    std::memcpy(static_cast<std::byte*>(to) + offset, slot.memory, count);
  });
}

void Staging::for_each_piece(std::size_t bytes, CUstream stream, const MovePiece& move) {
  const std::size_t pieces = (bytes + slot_bytes - 1) / slot_bytes;
  // CU_STREAM_PER_THREAD means a different stream in each thread.
  const std::size_t threads = std::min(pieces, stream == CU_STREAM_PER_THREAD ? 1 : max_threads);
  const auto move_share = [&](std::size_t thread) {
    const Context::Scope scope(context_);
    for (std::size_t piece = thread; piece < pieces; piece += threads) {
      const Slot& slot = slots_[(next_slot_ + piece) % slots_.size()];
      wait_for(slot);
      move(slot, piece * slot_bytes, std::min(slot_bytes, bytes - piece * slot_bytes));
    }
  };
  // Even counting the cores would add to the latency of a decode step.
  if (threads == 1) {
    move_share(0);
  } else {
    parallel_for(threads, move_share);
  }
  next_slot_ += pieces;
}

void Staging::wait_for(const Slot& slot) const {
  context_.call("wait for a copy", &Driver::cuEventSynchronize, slot.idle.get());
}

}  // namespace deltatune::cuda
