#include "runtime/support/owning_process.hpp"

#include <pthread.h>

#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// Cheaper than getpid, which is a system call. It changes only while a new child has a single thread.
int forks_so_far() {
  static int forks = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

}  // namespace

OwningProcess::OwningProcess() : forks_(forks_so_far()) {}

bool OwningProcess::is_inherited() const { return forks_ != forks_so_far(); }

void OwningProcess::refuse_if_inherited() const {
  if (!is_inherited()) return;
  throw bad_input(
      "the model was loaded before this process was forked, and runs only in the parent; load it in the "
      "child, and start that with exec, or with multiprocessing's \"spawn\", if it is to use a GPU");
}

}  // namespace deltatune
