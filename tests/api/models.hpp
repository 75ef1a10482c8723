#pragma once

#include "deltatune/deltatune.hpp"

namespace deltatune {

constexpr const char* tiny_model = DELTATUNE_TEST_DATA "/tiny-model";
constexpr const char* odd_model = DELTATUNE_TEST_DATA "/odd-model";

inline Model on_cpu(const std::filesystem::path& path) { return Model(path, {.device = cpu}); }

inline Sequence prefilled(const Model& model, const std::vector<Token>& tokens, int capacity = 0) {
  Sequence sequence = model.start({.capacity = capacity});
  sequence.append(tokens);
  return sequence;
}

}  // namespace deltatune
