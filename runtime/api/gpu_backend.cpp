#include "runtime/api/gpu_backend.hpp"

#include "runtime/api/drafting.hpp"
#include "runtime/engine/engine.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/profile/lookup.hpp"

namespace deltatune {

GpuBackend make_gpu_backend(Device& device, const Checkpoint& checkpoint, const LoadOptions& options,
                            const std::function<int()>& token_count) {
  const FoundProfile found =
      find_profile(options.profile, device.info(), checkpoint.shape, options.on_warning);
  Plan plan(checkpoint.shape, device.info().target, found.choices, options.settings);
  ProfileInfo profile{.source = std::string(name_of(found.source)),
                      .match = std::string(name_of(found.match)),
                      .entries_used = plan.entries_used(),
                      .entries_needed = plan.entries_needed()};

  DraftPolicy drafts = draft_policy(DraftOption::parse(options.draft), plan,
                                    found.rounds_of(plan.shape(), plan.precision()), device.free_memory());
  if (!drafts.uses(DrafterKind::mtp)) plan = plan.with_mtp({});

  require_room(device, plan);
  auto weights = upload_weights(device, plan.shape().mtp ? checkpoint : without_mtp_block(checkpoint));
  const EngineOptions engine{.token_count = token_count(), .graphs = options.graphs};
  return {make_engine(device, std::move(weights), std::move(plan), engine), std::move(profile),
          std::move(drafts)};
}

}  // namespace deltatune
