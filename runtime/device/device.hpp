#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "runtime/device/memory.hpp"
#include "runtime/device/queue.hpp"
#include "runtime/device/sensors.hpp"
#include "runtime/device/target.hpp"

namespace deltatune {

struct DeviceInfo {
  std::string name;
  int sm = 0;  ///< The card's own compute capability.
  Target target;
  bool emulated = false;  ///< The user asked for an older generation's kernels.
  std::size_t total_memory = 0;
  std::size_t l2_bytes = 0;
  std::string driver, compiler, cublas;  ///< Versions, such as "13.0.2".
};

/// Launches a captured graph on the device's current stream.
using Replay = std::function<void()>;

/// The GPU interface of the engine and the tuner. One thread at a time may use it, and any thread may be the
/// next; `compile` and freeing a Buffer are safe at any time.
class Device : public Queue, public Memory {
 public:
  [[nodiscard]] virtual const DeviceInfo& info() const = 0;

  /// Pinned host memory that kernels read at the same address, over the bus. The host fills it directly or by
  /// `download`. It does not count against the card's memory. Throws OutOfMemory.
  [[nodiscard]] virtual Buffer allocate_mapped(std::size_t bytes) = 0;

  /// Makes sure that the kernel is in the cache, without touching the card.
  virtual void compile(const KernelSpec& kernel) = 0;

  /// Compiles what is missing, in parallel. Only loaded kernels can be enqueued.
  virtual void load(std::span<const KernelSpec> kernels) = 0;
  [[nodiscard]] virtual int kernels_compiled() const = 0;

  /// cuBLASLt's candidate algorithms for a GEMM, likeliest first, as short printable text.
  [[nodiscard]] virtual std::vector<std::string> algorithms(const GemmCall& product) = 0;

  /// Captures the launches and GEMMs that `work` enqueues as a graph, without running them.
  [[nodiscard]] virtual Replay record(const std::function<void()>& work) = 0;

  /// Milliseconds that the device takes for what `work` enqueues.
  virtual double time(const std::function<void()>& work) = 0;

  [[nodiscard]] virtual const Sensors& sensors() = 0;
};

}  // namespace deltatune
