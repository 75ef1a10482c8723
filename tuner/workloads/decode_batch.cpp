#include "tuner/workloads/decode_batch.hpp"

#include "runtime/engine/memory_budget.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/support/errors.hpp"
#include "tuner/workloads/device_data.hpp"

namespace deltatune {

Checkpoint open_for_timing(const Device& device, const Plan& plan, const std::string& model) {
  const Checkpoint checkpoint = with_any_mtp_block(open_checkpoint(model), model);
  const bool fits =
      longest_sequence(plan.with_mtp(checkpoint.shape.mtp), device.free_memory()) > usual_decode_context;
  return fits ? checkpoint : without_mtp_block(checkpoint);
}

DecodeBatch::DecodeBatch(Device& device, Backend& engine, int context, int sequences)
    : device_(device), engine_(engine), ids_(random_ids(sequences * steps, engine.token_count())) {
  for (int i = 0; i < sequences; ++i) sequences_.push_back(engine.start(capacity_for(context), nullptr));
  // Forks would share one KV cache and find it in L2, and repeating the prefill would heat the card.
  sequences_.front()->append(random_ids(context, engine.token_count()));
  context_ = sequences_.front()->snapshot();
}

double DecodeBatch::time_step(DrafterKind drafter, int depth) {
  std::vector<BatchEntry> entries;
  for (const auto& sequence : sequences_) {
    if (sequence->length() == 0 || sequence->length() + 1 + depth > capacity_for(context_.length))
      sequence->restore(context_);
    if (depth == 0) sequence->settle();
    const Ids own =
        Ids(ids_).subspan(entries.size() * steps + sequence->length() - context_.length, 1 + depth);
    entries.push_back(
        {sequence.get(), own.first(1), nullptr, {drafter, depth, {own.begin() + 1, own.end()}}});
  }
  const double ms = device_.time([&] {
    engine_.forward(entries);
    throw_first_failure(entries);
  });
  if (entries.front().draft.count < depth)
    throw unavailable("there is no room for a round of {} sequences with {} drafts each", entries.size(),
                      depth);
  return ms;
}

}  // namespace deltatune
