#pragma once

#include <list>
#include <memory>

namespace deltatune {

/// Work that calls the application's code, and so is kept off the stepping thread.
class Deliverable {
 public:
  virtual ~Deliverable() = default;
  virtual void deliver() = 0;
};

/// Those whose `deliver` is due. A list, so that it passes between threads without allocating.
using Deliveries = std::list<std::shared_ptr<Deliverable>>;

}  // namespace deltatune
