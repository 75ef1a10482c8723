#pragma once

#include <memory>

#include "tuner/custom/job.hpp"
#include "tuner/measure/harness.hpp"

namespace deltatune::custom {

/// An entrant is an Instance. A subject is the Instance whose output is the answer, or null. A question is
/// {"toolchain_of": INSTANCE}, or {"run": INSTANCE} to hand back its arrays. The job must outlive the lab.
std::unique_ptr<Harness> open_kernel_lab(const KernelJob& job, const Warn& warn);

}  // namespace deltatune::custom
