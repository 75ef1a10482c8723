#pragma once

#include <array>
#include <cstddef>
#include <functional>

#include "runtime/cuda/context.hpp"

namespace deltatune::cuda {

/// Moves bytes between any host memory and the card through a ring of pinned slots. A small transfer takes
/// one slot, so an upload need not wait for the stream. A large one is cut into pieces for several threads,
/// each of which fills one slot while the card drains its other.
class Staging {
 public:
  explicit Staging(const Context& context);

  void upload(void* to, const void* from, std::size_t bytes, CUstream stream);
  void download(void* to, const void* from, std::size_t bytes, CUstream stream);

 private:
  static constexpr std::size_t slot_bytes = 1 << 20;
  static constexpr std::size_t max_threads = 8;

  struct Slot {
    std::byte* memory = nullptr;
    Owned<CUevent> idle;
  };
  using MovePiece = std::function<void(const Slot& slot, std::size_t offset, std::size_t bytes)>;

  void for_each_piece(std::size_t bytes, CUstream stream, const MovePiece& move);
  void wait_for(const Slot& slot) const;

  const Context& context_;
  Owned<void*> pinned_;
  std::array<Slot, 2 * max_threads> slots_;
  std::size_t next_slot_ = 0;
};

}  // namespace deltatune::cuda
