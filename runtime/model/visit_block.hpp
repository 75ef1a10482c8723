#pragma once

#include <utility>

#include "kernels/weights/blocks.hpp"
#include "runtime/model/weight_type.hpp"

namespace deltatune {

/// Calls `work.operator()<type>()`, which turns a type known at run time into a template's argument.
template <std::size_t Index = 0, class Work>
void visit_block(WeightType type, Work&& work) {
  if constexpr (Index < all_weight_types.size()) {
    constexpr WeightType candidate = all_weight_types[Index];
    static_assert(sizeof(kernels::Block<candidate>) == block_size(candidate).bytes);
    if (type == candidate) return work.template operator()<candidate>();
    visit_block<Index + 1>(type, std::forward<Work>(work));
  }
}

}  // namespace deltatune
