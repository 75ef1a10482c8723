#pragma once

#include <memory>

#include "tuner/custom/job.hpp"
#include "tuner/measure/lab.hpp"

namespace deltatune::custom {

/// An entrant is an Instance. A subject is the Instance whose output is the answer, or null. A question is
/// {"toolchain_of": INSTANCE}, or {"run": INSTANCE} to hand back its arrays. The job must outlive the lab.
std::unique_ptr<Lab> open_kernel_lab(const Job& job, const Warn& warn);

}  // namespace deltatune::custom
