#pragma once

namespace deltatune::kernels {

template <bool first, class First, class Second>
struct Selector {
  using Type = First;
};

template <class First, class Second>
struct Selector<false, First, Second> {
  using Type = Second;
};

/// std::conditional_t, which NVRTC does not have.
template <bool first, class First, class Second>
using Select = typename Selector<first, First, Second>::Type;

}  // namespace deltatune::kernels
