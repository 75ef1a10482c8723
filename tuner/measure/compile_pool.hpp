#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace deltatune {

/// A job that compiles one kernel into the cache.
struct Compilation {
  std::string label;          ///< Unique to the kernel.
  std::function<void()> run;  ///< Safe on any thread, at any time.
};

/// How many background compilations may run at once.
unsigned spare_cores();

/// Runs each compilation once: ahead of time on background threads, or at once for a caller that waits.
class CompilePool {
 public:
  using Compile = std::function<void(const Compilation&, bool ahead)>;

  explicit CompilePool(Compile compile);

  /// Drops the background compilations that have not started.
  void clear_queue();
  void compile_ahead(Compilation compilation);

  /// Waits for these compilations. Rethrows an error of any of them, even from an earlier attempt.
  void finish(const std::vector<Compilation>& compilations);

 private:
  struct Job {
    bool begun = false;
    std::once_flag once;
    std::exception_ptr error;
  };

  std::exception_ptr compile_once(const Compilation& compilation, bool ahead);
  void drain_queue(const std::stop_token& stop);

  Compile compile_;
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::map<std::string, Job> jobs_;
  std::deque<Compilation> queue_;
  std::vector<std::jthread> threads_;
};

}  // namespace deltatune
