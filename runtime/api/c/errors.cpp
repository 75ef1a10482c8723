#include <new>

#include "runtime/api/c/bridge.hpp"

struct deltatune_error {
  int kind;
  const char* message;
  std::string storage;
};

namespace deltatune::c {
namespace {

/// The one error that takes no memory to report. It is never changed or freed.
const deltatune_error out_of_memory{DELTATUNE_UNAVAILABLE, "out of host memory", {}};

deltatune_error* make_error(ErrorKind kind, const char* message) noexcept {
  try {
    auto* error = new deltatune_error{static_cast<int>(kind), nullptr, message};
    error->message = error->storage.c_str();
    return error;
  } catch (const std::bad_alloc&) {
    return const_cast<deltatune_error*>(&out_of_memory);
  }
}

}  // namespace

deltatune_error* current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return make_error(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    return const_cast<deltatune_error*>(&out_of_memory);
  } catch (const std::exception& error) {
    return make_error(ErrorKind::unavailable, error.what());
  } catch (...) {
    return make_error(ErrorKind::unavailable, "a callback threw an exception");
  }
}

}  // namespace deltatune::c

int deltatune_error_kind(const deltatune_error* error) { return error == nullptr ? 0 : error->kind; }
const char* deltatune_error_message(const deltatune_error* error) {
  return error == nullptr ? "" : error->message;
}

void deltatune_error_free(deltatune_error* error) {
  if (error != &deltatune::c::out_of_memory) delete error;
}
