#pragma once

#include <memory>

#include "runtime/serve/generator.hpp"

namespace deltatune {

/// Applies `answer` to what follows the reasoning, and lets no reply end before it.
std::shared_ptr<Constraint> after_reasoning(std::shared_ptr<Constraint> answer, const Vocabulary& vocab);

}  // namespace deltatune
