// Enumerates and validates the choices (a variant and its knobs) for a problem.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/device/device.hpp"
#include "runtime/ops/dry_run.hpp"
#include "runtime/ops/problem.hpp"

namespace deltatune {

Choice default_choice(const Problem& problem);

/// Fills in the preferred value of each knob that the choice lacks, as it may predate that knob.
Choice completed(const Problem& problem, Choice choice);

/// Why the choice cannot run: an unknown variant, knob or value, or more than the card has.
std::optional<std::string> objection_to(const Problem& problem, const Choice& choice);

/// Every choice without an objection, the default first. With a device, cuBLASLt's algorithms too.
std::vector<Choice> candidates(const Problem& problem, Device* device = nullptr);

DryRun dry_run_of(const Problem& problem, const Choice& choice);
std::vector<KernelSpec> kernels_of(const Problem& problem, const Choice& choice);

/// Changes when the source of a kernel that the choice launches does.
std::string source_hash(const Problem& problem, const Choice& choice);

}  // namespace deltatune
