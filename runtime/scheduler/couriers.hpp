#pragma once

#include <list>
#include <memory>

#include "runtime/scheduler/mailbox.hpp"

namespace deltatune {

/// A list, so that it changes hands without allocating.
using Deliveries = std::list<std::shared_ptr<Mailbox>>;

/// The threads that run callbacks. The last idle one starts another before it sets out, so no delivery waits
/// for a callback to return, and there is one more of them than callbacks have ever run at once.
class Couriers {
 public:
  Couriers();
  Couriers(const Couriers&) = delete;
  Couriers& operator=(const Couriers&) = delete;

  /// Waits for all deliveries but the caller's own, if it is a callback.
  ~Couriers();

  void send(Deliveries deliveries);

 private:
  struct Depot;
  std::shared_ptr<Depot> depot_;
};

}  // namespace deltatune
