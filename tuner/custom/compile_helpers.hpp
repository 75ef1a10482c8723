#pragma once

#include <list>
#include <mutex>
#include <string>

#include "runtime/custom/source.hpp"
#include "tuner/worker/process.hpp"

namespace deltatune::custom {

/// Processes that fill the kernel cache. NVRTC parses under one lock for a whole process, which is a fifth of
/// a small kernel's compilation, so threads alone would keep only five cores busy.
class CompileHelpers {
 public:
  /// Forks, so it must come before the driver starts.
  explicit CompileHelpers(const Source& source);

  /// Takes an Instance as JSON, on any thread. Does nothing if all are busy, and leaves any error for the
  /// caller's compiler to meet.
  void fill_cache(const std::string& instance, int sm, int newest_cuda_major);

 private:
  std::mutex mutex_;
  std::list<Process> idle_;
};

}  // namespace deltatune::custom
