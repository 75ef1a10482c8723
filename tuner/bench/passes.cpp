#include "tuner/bench/passes.hpp"

#include "tuner/workloads/device_data.hpp"

namespace deltatune {

Stopwatch Passes::prefill(int tokens) const {
  const std::shared_ptr<SequenceState> sequence = engine.start(tokens, nullptr);
  return [&card = device, sequence, ids = random_ids(tokens, vocabulary)] {
    return card.time([&] {
      sequence->reset();
      sequence->append(ids);
    });
  };
}

Stopwatch Passes::decode(int context, int count, int mtp_drafts) const {
  return [batch = std::make_shared<DecodeBatch>(device, engine, context, count), mtp_drafts] {
    return batch->time_step(DrafterKind::mtp, mtp_drafts);
  };
}

}  // namespace deltatune
