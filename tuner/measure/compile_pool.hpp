#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/device/kernel_spec.hpp"

namespace deltatune {

/// Compiles each kernel once: ahead of need on threads of its own, or at once for a caller who is waiting.
class CompilePool {
 public:
  using Compile = std::function<void(const KernelSpec&, bool ahead)>;

  explicit CompilePool(Compile compile);

  void compile_ahead(const KernelSpec& kernel);

  /// Throws what compiling one of them threw, whenever that was.
  void finish(const std::vector<KernelSpec>& kernels);

 private:
  struct Job {
    std::once_flag once;
    std::exception_ptr error;
  };

  std::exception_ptr compile_once(const KernelSpec& kernel, bool ahead);
  void drain_queue(const std::stop_token& stop);

  Compile compile_;
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::map<KernelSpec, Job> jobs_;
  std::deque<KernelSpec> queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace deltatune
