#include "tuner/measure/compile_pool.hpp"

#include <algorithm>
#include <utility>

#include "runtime/support/parallel.hpp"

namespace deltatune {

unsigned spare_cores() {
  // One core is left for measuring. Each compiler takes hundreds of megabytes, hence the ceiling.
  return std::clamp(std::thread::hardware_concurrency(), 2U, 16U) - 1;
}

CompilePool::CompilePool(Compile compile) : compile_(std::move(compile)) {
  while (threads_.size() < spare_cores()) {
    threads_.emplace_back([this](const std::stop_token& stop) { drain_queue(stop); });
  }
}

void CompilePool::clear_queue() {
  const std::lock_guard lock(mutex_);
  queue_.clear();
}

void CompilePool::compile_ahead(Compilation compilation) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(compilation));
  queued_.notify_one();
}

void CompilePool::finish(const std::vector<Compilation>& compilations) {
  parallel_for(compilations.size(), [&](std::size_t index) {
    if (const auto error = compile_once(compilations[index], false)) std::rethrow_exception(error);
  });
}

std::exception_ptr CompilePool::compile_once(const Compilation& compilation, bool ahead) {
  std::unique_lock lock(mutex_);
  Job& job = jobs_[compilation.label];
  if (std::exchange(job.begun, true) && ahead) return nullptr;
  lock.unlock();
  std::call_once(job.once, [&] {
    try {
      compile_(compilation, ahead);
    } catch (...) {
      job.error = std::current_exception();
    }
  });
  return job.error;
}

void CompilePool::drain_queue(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (queued_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const Compilation compilation = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    compile_once(compilation, true);
    lock.lock();
  }
}

}  // namespace deltatune
