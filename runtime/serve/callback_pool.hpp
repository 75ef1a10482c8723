#pragma once

#include <chrono>
#include <memory>

#include "runtime/serve/deliverable.hpp"

namespace deltatune {

/// The threads that run callbacks. Up to `max_threads`, it keeps one idle, so that no delivery waits for
/// another request's callback. Any further thread that has been idle for `idle_time` exits.
class CallbackPool {
 public:
  explicit CallbackPool(std::size_t max_threads,
                        std::chrono::milliseconds idle_time = std::chrono::seconds(2));
  CallbackPool(const CallbackPool&) = delete;
  CallbackPool& operator=(const CallbackPool&) = delete;

  /// Waits for all deliveries but the caller's own, if it is a callback.
  ~CallbackPool();

  void send(Deliveries deliveries);

  [[nodiscard]] std::size_t thread_count() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace deltatune
