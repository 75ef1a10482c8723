#pragma once

#include "cli/run/prompt.hpp"
#include "deltatune/model.hpp"

namespace deltatune {

/// A line on what produces the results.
std::string describe(const ModelInfo& info);

/// The same for programs: the keys that end every JSON object of `run` and `score`.
void add_provenance(Json& json, const Model& model);

/// The object of `run --json`.
std::string to_json(const Model& model, const Prompt& prompt, const Completion& completion);

}  // namespace deltatune
