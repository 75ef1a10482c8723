#include "runtime/device/nvtx.hpp"

#include <mutex>

// Minimal installations of the toolkit lack NVTX, and must still build.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
static void nvtxRangePushA(const char* /*name*/) {}
static void nvtxRangePop() {}
#endif

namespace deltatune {

NvtxRange::NvtxRange(const char* name) {
  // NVTX's first call rewrites its table of functions, which other threads must not be reading.
  static std::once_flag initialised;
  std::call_once(initialised, [] {
    nvtxRangePushA("deltatune");
    nvtxRangePop();
  });
  nvtxRangePushA(name);
}

NvtxRange::~NvtxRange() { nvtxRangePop(); }

}  // namespace deltatune
