#include "runtime/device/nvtx.hpp"

// Minimal installations of the toolkit lack NVTX, and must still build.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
static void nvtxRangePushA(const char* /*name*/) {}
static void nvtxRangePop() {}
#endif

namespace deltatune {

NvtxRange::NvtxRange(const char* name) { nvtxRangePushA(name); }
NvtxRange::~NvtxRange() { nvtxRangePop(); }

}  // namespace deltatune
