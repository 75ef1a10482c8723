#include "runtime/scheduler/couriers.hpp"

#include <vector>

namespace deltatune {

/// Each thread shares in it, since a callback may destroy the Couriers.
struct Couriers::Depot : std::enable_shared_from_this<Depot> {
  std::mutex mutex;
  std::condition_variable work_arrives;
  Deliveries queue;
  std::vector<std::thread> threads;
  int idle = 0;
  bool closing = false;

  void hire() {
    threads.emplace_back([self = shared_from_this()] { self->work(); });
    ++idle;
  }

  void keep_one_idle() {
    if (idle > 0) return work_arrives.notify_one();
    try {
      hire();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The system has no more threads, so deliveries wait for one of ours.
    }
  }

  void work() {
    std::unique_lock lock(mutex);
    while (true) {
      work_arrives.wait(lock, [&] { return closing || !queue.empty(); });
      --idle;
      if (queue.empty()) return;
      std::shared_ptr<Mailbox> mailbox = std::move(queue.front());
      queue.pop_front();
      if (idle == 0 || !queue.empty()) keep_one_idle();
      lock.unlock();
      mailbox->deliver();
      mailbox.reset();
      lock.lock();
      ++idle;
    }
  }
};

Couriers::Couriers() : depot_(std::make_shared<Depot>()) {
  const std::lock_guard lock(depot_->mutex);
  depot_->hire();
}

Couriers::~Couriers() {
  std::unique_lock lock(depot_->mutex);
  depot_->closing = true;
  depot_->work_arrives.notify_all();
  while (!depot_->threads.empty()) {  // More may be hired meanwhile.
    std::thread thread = std::move(depot_->threads.back());
    depot_->threads.pop_back();
    lock.unlock();
    thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
    lock.lock();
  }
}

void Couriers::send(Deliveries deliveries) {
  if (deliveries.empty()) return;
  {
    const std::lock_guard lock(depot_->mutex);
    depot_->queue.splice(depot_->queue.end(), deliveries);
  }
  depot_->work_arrives.notify_one();
}

}  // namespace deltatune
