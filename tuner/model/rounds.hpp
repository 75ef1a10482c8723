// The last phase of a full tune: what a round of speculative decoding costs under the tuned plan.
#pragma once

#include "runtime/engine/engine.hpp"
#include "tuner/model/model_session.hpp"

namespace deltatune {

/// For as many sequences as fit the card. Empty if the budget runs out.
std::vector<RoundCost> measure_rounds(ModelSession& session, const TunedChoices& choices, bool has_mtp_block);

/// The worker's side. A config is a RoundKind, and one of depth 0 is a plain step.
std::unique_ptr<Experiment> set_up_rounds(Device& device, std::shared_ptr<const DeviceWeights> weights,
                                          const Plan& plan, int sequences);

}  // namespace deltatune
