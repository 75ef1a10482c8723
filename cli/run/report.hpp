#pragma once

#include "cli/run/prompt.hpp"
#include "deltatune/model.hpp"

namespace deltatune {

/// A line on what produces the results.
std::string describe(const Model& model);

/// A line with the hit rate of the cache of experts, or nothing if the model has used none.
std::string describe_expert_cache(const Model& model);

/// The same for programs: the keys that end every JSON object of `run` and `score`.
void add_provenance(Json& json, const Model& model);

/// The object of `run --json`.
std::string to_json(const Model& model, const Prompt& prompt, const Completion& completion);

}  // namespace deltatune
