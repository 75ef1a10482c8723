// Lets an event loop take many requests' events at once, without running its own code on callback threads.
#include <sys/eventfd.h>

#include <mutex>
#include <utility>

#include "runtime/api/c/bridge.hpp"
#include "runtime/support/descriptor.hpp"

struct deltatune_event_queue {
  deltatune::Descriptor signal{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex;
  std::string pending;  ///< A JSON array without its end, or nothing.
  std::string lent;
};

using namespace deltatune;
using namespace deltatune::c;

deltatune_error* deltatune_event_queue_create(int* descriptor, deltatune_event_queue** queue) {
  return guarded([&] {
    *required(queue, "queue") = nullptr;
    auto made = std::make_unique<deltatune_event_queue>();
    if (made->signal.number() < 0) throw unavailable("cannot open a descriptor for events; close some files");
    *required(descriptor, "descriptor") = made->signal.number();
    *queue = made.release();
  });
}

void deltatune_event_queue_free(deltatune_event_queue* queue) { delete queue; }

bool deltatune_event_queue_push(const char* event, size_t size, void* queue) try {
  auto& [signal, mutex, pending, lent] = *static_cast<deltatune_event_queue*>(queue);
  const std::lock_guard lock(mutex);
  pending.reserve(pending.size() + size + 2);  // So that a failure leaves no half of an event.
  if (pending.empty()) eventfd_write(signal.number(), 1);
  pending.append(pending.empty() ? "[" : ",").append(event, size);
  return true;
} catch (const std::exception&) {
  return false;
}

deltatune_error* deltatune_event_queue_take(deltatune_event_queue* queue, const char** events) {
  return guarded([&] {
    required(events, "events");
    auto& [signal, mutex, pending, lent] = *required(queue, "queue");
    const std::lock_guard lock(mutex);
    eventfd_t count = 0;
    eventfd_read(signal.number(), &count);
    lent = std::exchange(pending, {});
    *events = lent.append(lent.empty() ? "[]" : "]").c_str();
  });
}
