// What the load option `draft` comes to: whether the MTP block is loaded, and which rounds may run.
#pragma once

#include "deltatune/model.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/ops/plan.hpp"
#include "runtime/serve/draft_policy.hpp"

namespace deltatune {

/// A checkpoint or a shape with its MTP block, if the options may use that. One that they ask for must be
/// there.
template <class Model>
Model with_block_for(const LoadOptions& options, Model checkpoint, const std::string& model) {
  const DraftOption option = DraftOption::parse(options.draft);
  const bool is_asked_for = option.fixed ? option.fixed->drafter == DrafterKind::mtp
                                         : option.is_auto && !options.draft_model.empty();
  if (is_asked_for) return with_mtp_block(std::move(checkpoint), model, options.draft_model);
  if (option.is_auto && options.device != cpu) return with_any_mtp_block(std::move(checkpoint), model);
  return checkpoint;
}

/// For a card with so much memory free, and the costs that its profile has. The plan has the block if the
/// checkpoint does, and the policy may yet do without it.
DraftPolicy draft_policy(const DraftOption& option, const Plan& plan, std::vector<RoundCost> measured,
                         std::size_t free_memory);

}  // namespace deltatune
