#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

/// Stands in for the driver, cuBLAS and NVML. Like a card, it does nothing until it is waited for, and it
/// refuses calls that are made without its context. Kernels load and launch, but only the fake NVRTC's run.
namespace deltatune::fake {

struct Card {
  int sm = 90;
  int shared_bytes = 227 << 10;
  bool lt_has_kernels = true;
  const char* name = "Fake card";
  std::size_t memory_bytes = 1 << 30;
  bool multiplies = true;  ///< False makes GEMMs do nothing, as kernels do.
  bool is_integrated = false;
  std::size_t page_cache_bytes = 0;              ///< Reported as used, although allocations can have them.
  std::optional<std::uint64_t> downloaded_word;  ///< Fills every download, in place of a kernel's result.

  int live_handles = 0;
  std::size_t bytes_in_use = 0, peak_bytes = 0;
  unsigned processes = 1;
  bool has_energy_counter = true;
  bool loaded_ptx = false;
  bool launched_early = false;
  bool was_pedantic = false;
  int last_algorithm = 0;  ///< cuBLASLt's count from 1; 0 is cublasGemmEx.
};

Card& card();

/// How many contexts this thread has pushed.
int context_depth();

CUresult enqueue(CUstream stream, std::function<void()> work);

}  // namespace deltatune::fake
