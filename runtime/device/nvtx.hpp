#pragma once

namespace deltatune {

/// Names a stretch of a thread's work in Nsight Systems. Without a profiler it costs next to nothing.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name);
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
  ~NvtxRange();
};

}  // namespace deltatune
