#pragma once

#include "deltatune/sampling.hpp"
#include "runtime/support/json.hpp"

namespace deltatune {

inline Json expected_drafts() { return read_json(DELTATUNE_TEST_DATA "/tiny-mtp/expected.json"); }

inline std::vector<Token> ids_in(const Json& list) { return list.get<std::vector<Token>>(); }

}  // namespace deltatune
