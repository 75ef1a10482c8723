#include "tests/simulator/device.hpp"

#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <new>
#include <stdexcept>
#include <utility>

#include "runtime/support/errors.hpp"
#include "tests/simulator/host_compiler.hpp"
#include "tests/simulator/processor.hpp"

namespace deltatune {
namespace {

/// b as [k][n] in f32.
std::vector<float> second_operand(const GemmCall& product, DataType type, int batch) {
  const std::size_t n = product.n;
  const std::size_t k = product.k;
  const auto* b = static_cast<const kernels::Half*>(product.b.data) + batch * product.b.batch_stride;
  std::vector<float> result(n * k);
  std::vector<float> line(product.b_is_k_by_n ? n : k);
  for (std::size_t row = 0; row < result.size() / line.size(); ++row) {
    widen(type, b + row * product.b.row_stride, line);
    for (std::size_t i = 0; i < line.size(); ++i)
      result[product.b_is_k_by_n ? row * n + i : i * n + row] = line[i];
  }
  return result;
}

void multiply_on_host(const GemmCall& product, DataType type) {
  std::vector<float> in(product.k);
  std::vector<float> sums(product.n);
  for (int batch = 0; batch < product.batches; ++batch) {
    const std::vector<float> b = second_operand(product, type, batch);
    for (int row = 0; row < product.m; ++row) {
      widen(type,
            static_cast<const kernels::Half*>(product.a.data) + batch * product.a.batch_stride +
                row * product.a.row_stride,
            in);
      auto* out =
          static_cast<std::byte*>(product.out.data) +
          (batch * product.out.batch_stride + row * product.out.row_stride) * size_of(product.out_type);
      std::fill(sums.begin(), sums.end(), 0);
      if (product.accumulate) widen(product.out_type, out, sums);
      for (std::size_t k = 0; k < in.size(); ++k) {
        const float factor = in[k];
        for (std::size_t n = 0; n < sums.size(); ++n) sums[n] += factor * b[k * sums.size() + n];
      }
      narrow(sums, product.out_type, out);
    }
  }
}

/// `allocated` counts the buffer for as long as it lives.
Buffer allocate_poisoned(std::size_t bytes, const std::shared_ptr<std::atomic<std::size_t>>& allocated) {
  constexpr std::align_val_t alignment{512};
  Buffer buffer(static_cast<std::byte*>(::operator new(bytes, alignment)),
                [allocated, bytes](std::byte* memory) {
                  ::operator delete(memory, alignment);
                  *allocated -= bytes;
                });
  *allocated += bytes;
  std::memset(buffer.get(), 0xff, bytes);
  return buffer;
}

class Simulator final : public Device {
 public:
  Simulator(int sm, std::size_t memory)
      : info_{.name = "CPU simulator",
              .sm = sm,
              .target = target_for(sm),
              .total_memory = memory,
              .driver = "none",
              .compiler = "host",
              .cublas = "none"},
        processor_(info_.target.half_type()) {
    info_.target.multiprocessors = 4;
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] std::size_t free_memory() const override { return info_.total_memory - *allocated_; }

  Buffer allocate(std::size_t bytes) override {
    if (bytes > free_memory())
      throw OutOfMemory(fmt::format("{} bytes are needed, and {} are free", bytes, free_memory()));
    return allocate_poisoned(bytes, allocated_);
  }

  Buffer allocate_mapped(std::size_t bytes) override {
    return allocate_poisoned(bytes, std::make_shared<std::atomic<std::size_t>>());
  }

  void upload(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { std::memcpy(to, from, bytes); }
  void copy(void* to, const void* from, std::size_t bytes) override {
    submit([=] { std::memcpy(to, from, bytes); });
  }
  void fill(void* to, std::uint8_t value, std::size_t bytes) override {
    submit([=] { std::memset(to, value, bytes); });
  }

  void compile(const KernelSpec& kernel) override { simulator::compile_for_host(kernel, info_.sm); }
  [[nodiscard]] int kernels_compiled() const override { return static_cast<int>(entries_.size()); }

  void load(std::span<const KernelSpec> kernels) override {
    for (const KernelSpec& kernel : kernels) {
      if (kernel.shared_bytes > info_.target.shared_bytes)
        throw unavailable("{} needs too much shared memory", kernel.label());
      entries_.emplace(kernel, nullptr);
    }
  }

  void enqueue(const KernelSpec& kernel, Grid grid, const void* params) override {
    submit(launch_of(kernel, grid, params));
  }

  /// Branches take turns to run as early and as late as they may.
  void fork(const KernelSpec& kernel, Grid grid, const void* params) override {
    if (until_join_) throw std::logic_error("the last branch was not joined");
    until_join_ = launch_of(kernel, grid, params);
    if (++forks_ % 2 == 0) submit(std::exchange(until_join_, [] {}));
  }

  void join() override { submit(std::exchange(until_join_, nullptr)); }

  void multiply(const GemmCall& product) override {
    submit([this, product] { multiply_on_host(product, info_.target.half_type()); });
  }
  kernels::TensorMap map_tiles(const TiledMatrix& matrix) override { return simulator::map_of(matrix); }
  std::vector<std::string> algorithms(const GemmCall& /*product*/) override { return {}; }

  Replay record(const std::function<void()>& work) override {
    std::vector<Replay> steps;
    const std::unique_ptr<Simulator, void (*)(Simulator*)> stop(
        this, [](Simulator* self) { self->recording_ = nullptr; });
    recording_ = &steps;
    work();
    return [steps] {
      for (const Replay& step : steps) step();
    };
  }

  double time(const std::function<void()>& work) override {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }

  void use_stream(void* /*stream*/) override {}
  void synchronize() override {}
  [[nodiscard]] const Sensors& sensors() override { return sensors_; }

 private:
  void submit(Replay step) { recording_ != nullptr ? recording_->push_back(std::move(step)) : step(); }

  Replay launch_of(const KernelSpec& kernel, Grid grid, const void* params) {
    const auto loaded = entries_.find(kernel);
    if (loaded == entries_.end()) throw std::logic_error(kernel.label() + " was not loaded");
    // Compiled on first use, as a test runs few of the kernels that a plan loads.
    if (loaded->second == nullptr) loaded->second = link(kernel);
    std::vector<kernels::TensorMap> aligned(kernel.params_bytes / sizeof(kernels::TensorMap) + 1);
    std::memcpy(aligned.data(), params, kernel.params_bytes);
    return [this, loaded, grid, copied = std::move(aligned)] {
      try {
        processor_.launch(loaded->first, loaded->second, grid, copied.data());
      } catch (const std::runtime_error& fault) {
        throw unavailable("{}: {}", loaded->first.label(), fault.what());
      }
    };
  }

  /// The library stays loaded, as the dynamic linker keeps one copy for all simulators anyway.
  [[nodiscard]] simulator::Entry link(const KernelSpec& kernel) const {
    void* library = dlopen(simulator::compile_for_host(kernel, info_.sm).c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<simulator::Entry>(dlsym(library, kernel.name.c_str()));
  }

  DeviceInfo info_;
  Sensors sensors_;
  std::shared_ptr<std::atomic<std::size_t>> allocated_ = std::make_shared<std::atomic<std::size_t>>();
  simulator::Processor processor_;
  std::map<KernelSpec, simulator::Entry> entries_;
  std::vector<Replay>* recording_ = nullptr;
  Replay until_join_;
  int forks_ = 0;
};

}  // namespace

std::unique_ptr<Device> open_simulator(int sm, std::size_t memory) {
  return std::make_unique<Simulator>(sm, memory);
}

}  // namespace deltatune
