#pragma once

#include <memory>

#include "tuner/custom/job.hpp"
#include "tuner/measure/harness.hpp"

namespace deltatune::custom {

/// The harness for users' kernels. A config is an Instance. A subject is the Instance whose output is the
/// expected one, or null. A query is {"toolchain_of": INSTANCE}, or {"run": INSTANCE} to return its arrays.
/// The job must outlive the harness.
std::unique_ptr<Harness> open_kernel_harness(const KernelJob& job, const Warn& warn);

}  // namespace deltatune::custom
