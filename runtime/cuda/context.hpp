#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "runtime/cuda/driver.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/host_memory.hpp"

namespace deltatune::cuda {

/// An owning driver or cuBLAS handle, which any thread may release at any time.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

/// A card's primary context, which the CUDA runtime and so most apps use too. Every handle that it owns keeps
/// it alive.
class Context : public std::enable_shared_from_this<Context> {
 public:
  /// Makes the context current, and restores the thread's context and capture mode on exit.
  class Scope {
   public:
    explicit Scope(const Context& context);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Driver& driver_;
    CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool pushed_;
  };

  /// `allocate` hands out no more than `memory_limit` bytes at a time.
  explicit Context(int index, std::size_t memory_limit = HostMemory::unlimited);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] const Driver& driver() const { return driver_; }
  [[nodiscard]] CUdevice card() const { return card_; }
  [[nodiscard]] CUcontext handle() const { return handle_; }

  /// Calls a driver function in this context. `action` completes "cannot ...".
  template <class Function, class... Args>
  void call(std::string_view action, Function Driver::*function, Args... args) const {
    const Scope scope(*this);
    driver_.check((driver_.*function)(args...), action);
  }

  /// A release fails only when the context is already lost, and then there is nothing left to do.
  template <class Handle, class Release>
  [[nodiscard]] Owned<Handle> own(Handle handle, Release release) const {
    return {handle, [context = shared_from_this(), release](Handle released) {
              const Scope scope(*context);
              release(released);
            }};
  }

  [[nodiscard]] Buffer allocate(std::size_t bytes) const;
  [[nodiscard]] Buffer allocate_mapped(std::size_t bytes) const;
  [[nodiscard]] std::size_t free_memory() const;
  [[nodiscard]] Owned<CUstream> make_stream() const;
  [[nodiscard]] Owned<CUevent> make_event(CUevent_flags flags) const;

  /// Captures what `work` enqueues on the stream as a CUDA graph. None of it runs now.
  [[nodiscard]] Owned<CUgraphExec> record(CUstream stream, const std::function<void()>& work) const;

  /// GPU milliseconds for what `work` enqueues on the stream. It runs once between each two events of
  /// `marks`, and the host waits only for the last.
  std::vector<double> time(CUstream stream, std::span<const Owned<CUevent>> marks,
                           const std::function<void()>& work) const;

 private:
  Driver driver_;
  CUdevice card_;
  CUcontext handle_ = nullptr;
  bool is_integrated_;
  std::size_t memory_limit_;
  mutable std::atomic<std::size_t> allocated_ = 0;
};

}  // namespace deltatune::cuda
