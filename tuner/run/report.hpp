#pragma once

#include "deltatune/model.hpp"
#include "runtime/support/json.hpp"

namespace deltatune {

/// A line on what produces the results.
std::string describe(const ModelInfo& info);

/// The same for programs: the keys that end every JSON object of `run` and `score`.
void add_provenance(Json& json, const Model& model);

/// The object of `run --json`.
Json to_json(const Model& model, const std::vector<Token>& prompt, const Completion& completion);

}  // namespace deltatune
