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

/// One kernel's way into the cache.
struct Compilation {
  std::string label;          ///< Tells it from all others.
  std::function<void()> run;  ///< Safe on any thread, at any time.
};

/// How many compilers may work ahead of need.
unsigned spare_cores();

/// Runs each compilation once: ahead of need on threads of its own, or at once for a caller who is waiting.
class CompilePool {
 public:
  using Compile = std::function<void(const Compilation&, bool ahead)>;

  explicit CompilePool(Compile compile);

  /// Forgets what was wanted ahead and has not begun.
  void clear_queue();
  void compile_ahead(Compilation compilation);

  /// Throws what one of them threw, whenever that was.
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
