// Makes the MTP block's argmax an input id, of the round and of the next draft. A thread takes a sequence.
#pragma once

#include "kernels/arch/block.cuh"
#include "kernels/model/launch.hpp"

namespace deltatune::kernels {

template <TakeDraft config>
DT_DEVICE void run(const TakeDraft::Params& params) {
  const int sequence = block_x() * config.threads() + thread_index();
  wait_for_previous_kernel();
  release_next_kernel();
  if (sequence >= params.sequences) return;
  const SequenceInfo& info = params.infos[sequence];
  if (params.depth >= info.tokens) return;
  // Logits that are not finite give id 0, which is as good a guess as any.
  params.ids[info.first_row + params.depth] = params.next_ids[sequence] = params.results[sequence].token();
}

}  // namespace deltatune::kernels
