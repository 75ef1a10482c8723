// Constraints go by numbers, so that JSON options can name them without holding an address.
#include <limits>
#include <map>
#include <mutex>

#include "runtime/api/c/bridge.hpp"

namespace deltatune::c {
namespace {

class CallbackConstraint final : public Constraint {
 public:
  CallbackConstraint(deltatune_fill_mask on_fill, deltatune_accept_token on_accept, void (*release)(void*),
                     void* context)
      : fill_mask_(on_fill), accept_(on_accept), release_(release), context_(context) {}
  CallbackConstraint(const CallbackConstraint&) = delete;
  CallbackConstraint& operator=(const CallbackConstraint&) = delete;

  ~CallbackConstraint() override {
    if (release_ != nullptr) release_(context_);
  }

  void fill_mask(std::uint32_t* mask, std::size_t words) override {
    if (!fill_mask_(mask, words, context_)) throw bad_input("the constraint failed to fill its mask");
  }

  void accept(Token token) override {
    if (!accept_(token, context_)) throw bad_input("the constraint failed to accept token {}", token);
  }

 private:
  deltatune_fill_mask fill_mask_;
  deltatune_accept_token accept_;
  void (*release_)(void*);
  void* context_;
};

/// Those that no request has taken yet.
class ConstraintRegistry {
 public:
  static ConstraintRegistry& instance() {
    static ConstraintRegistry registry;
    return registry;
  }

  int add(const std::shared_ptr<Constraint>& constraint) {
    const std::lock_guard lock(mutex_);
    do {
      latest_ = latest_ % std::numeric_limits<int>::max() + 1;
    } while (!by_number_.emplace(latest_, constraint).second);
    return latest_;
  }

  std::shared_ptr<Constraint> take(int number) {
    const std::lock_guard lock(mutex_);
    const auto entry = by_number_.extract(number);
    return entry ? entry.mapped() : nullptr;
  }

 private:
  std::mutex mutex_;
  std::map<int, std::shared_ptr<Constraint>> by_number_;
  int latest_ = 0;
};

}  // namespace

std::shared_ptr<Constraint> take_constraint(int number) {
  if (auto constraint = ConstraintRegistry::instance().take(number)) return constraint;
  throw bad_input("there is no constraint {}, or a request has taken it; create one for each request",
                  number);
}

}  // namespace deltatune::c

using namespace deltatune::c;

deltatune_error* deltatune_constraint_create(deltatune_fill_mask fill_mask, deltatune_accept_token accept,
                                             void (*release)(void* context), void* context, int* constraint) {
  return guarded([&] {
    required(constraint, "constraint");
    *constraint = ConstraintRegistry::instance().add(std::make_shared<CallbackConstraint>(
        required(fill_mask, "fill_mask"), required(accept, "accept"), release, context));
  });
}

void deltatune_constraint_free(int constraint) { ConstraintRegistry::instance().take(constraint); }
