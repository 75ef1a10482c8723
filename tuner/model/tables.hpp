#pragma once

#include <optional>
#include <string>

#include "runtime/profile/profile.hpp"

namespace deltatune {

/// Such as "128 tokens", or "8 sequences of 1+1024 tokens" after a context.
std::string label_of(const PassSize& size);

/// One line of progress. No entry means that nothing ran correctly.
std::string summary_of(const Key& key, const std::optional<Entry>& entry);

enum class RunnersUp { left_out, shown };

/// Default against tuned: each entry with the reason for its choice, then the whole model.
std::string render_tables(const ModelProfile& model, Objective objective = Objective::time,
                          RunnersUp runners_up = RunnersUp::left_out);

}  // namespace deltatune
