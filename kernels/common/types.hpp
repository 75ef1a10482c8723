// What the host and the kernels both know. NVRTC reads this too, so it includes nothing.
#pragma once

namespace deltatune::kernels {

using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

/// BF16 from sm_80 on, F16 before.
struct Half {
  u16 bits;
};

/// A CUtensorMap: how the copy engine cuts a matrix into tiles.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

}  // namespace deltatune::kernels
