#include "runtime/serve/callback_pool.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace deltatune {

/// The threads share its ownership, since a callback may destroy the pool.
struct CallbackPool::State : std::enable_shared_from_this<State> {
  using Lock = std::unique_lock<std::mutex>;

  std::size_t max_threads = 0;
  std::chrono::milliseconds idle_time{};

  std::mutex mutex;
  std::condition_variable work_arrives;
  Deliveries queue;
  std::vector<std::thread> threads;
  std::thread last_retired;  ///< A thread cannot join itself, so the next to retire does.
  int idle = 0;
  bool closing = false;

  void add_thread() {
    threads.emplace_back([self = shared_from_this()] { self->work(); });
    ++idle;
  }

  void keep_one_idle() {
    if (idle > 0) return work_arrives.notify_one();
    try {
      if (threads.size() < max_threads) add_thread();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads, so deliveries wait for one of ours.
    }
  }

  /// False if this thread is no longer needed.
  bool await_work(Lock& lock) {
    const auto is_needed = [&] { return closing || !queue.empty(); };
    if (idle > 1) work_arrives.wait_for(lock, idle_time, is_needed);
    if (idle == 1) work_arrives.wait(lock, is_needed);
    --idle;
    return !queue.empty();
  }

  void work() {
    Lock lock(mutex);
    while (await_work(lock)) {
      std::shared_ptr<Deliverable> due = std::move(queue.front());
      queue.pop_front();
      if (idle == 0 || !queue.empty()) keep_one_idle();
      lock.unlock();
      due->deliver();
      due.reset();
      lock.lock();
      ++idle;
    }
    if (!closing) retire(lock);
  }

  void retire(Lock& lock) {
    const auto self = std::ranges::find(threads, std::this_thread::get_id(), &std::thread::get_id);
    std::thread previous = std::exchange(last_retired, std::move(*self));
    threads.erase(self);
    lock.unlock();
    if (previous.joinable()) previous.join();
  }
};

CallbackPool::CallbackPool(std::size_t max_threads, std::chrono::milliseconds idle_time)
    : state_(std::make_shared<State>()) {
  const std::lock_guard lock(state_->mutex);
  state_->max_threads = max_threads;
  state_->idle_time = idle_time;
  state_->add_thread();
}

CallbackPool::~CallbackPool() {
  std::unique_lock lock(state_->mutex);
  state_->closing = true;
  state_->work_arrives.notify_all();
  while (!state_->threads.empty()) {  // More may start meanwhile.
    std::thread thread = std::move(state_->threads.back());
    state_->threads.pop_back();
    lock.unlock();
    thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
    lock.lock();
  }
  if (state_->last_retired.joinable()) state_->last_retired.join();
}

void CallbackPool::send(Deliveries deliveries) {
  if (deliveries.empty()) return;
  {
    const std::lock_guard lock(state_->mutex);
    state_->queue.splice(state_->queue.end(), deliveries);
  }
  state_->work_arrives.notify_one();
}

std::size_t CallbackPool::thread_count() const {
  const std::lock_guard lock(state_->mutex);
  return state_->threads.size();
}

}  // namespace deltatune
