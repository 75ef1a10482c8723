// Marks every mailbox of a step as empty. A thread takes one vector.
#pragma once

#include "kernels/arch/memory.cuh"
#include "kernels/persistent/launch.hpp"

namespace deltatune::kernels {

template <EmptyMailboxes config>
DT_DEVICE void run(const EmptyMailboxes::Params& params) {
  constexpr u32 pair = no_mail * 0x10001U;
  const int vector = block_x() * config.threads() + thread_index();
  release_next_kernel();
  wait_for_previous_kernel();
  if (vector < params.vectors)
    store(params.mailboxes + vector * vector_size, Packed{{pair, pair, pair, pair}});
}

}  // namespace deltatune::kernels
