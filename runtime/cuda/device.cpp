#include <array>
#include <bit>
#include <utility>

#include "runtime/cuda/blas.hpp"
#include "runtime/cuda/card.hpp"
#include "runtime/cuda/launcher.hpp"
#include "runtime/cuda/monitor.hpp"
#include "runtime/cuda/open.hpp"
#include "runtime/cuda/staging.hpp"

namespace deltatune::cuda {
namespace {

DeviceInfo describe_as_asked(const Context& context, const DeviceOptions& options) {
  const int sm = describe_card(context.driver(), context.card()).sm;
  DeviceInfo info =
      describe_card(context.driver(), context.card(), architecture_for(sm, options.arch).generation);
  if (!info.emulated && info.target.sm != sm && options.warn) {
    options.warn(
        fmt::format("{} is sm_{}, which this release does not know; it gets the kernels and limits of sm_{}",
                    info.name, sm, info.target.sm));
  }
  info.total_memory = std::min(info.total_memory, options.memory_limit);
  return info;
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const DeviceOptions& options)
      : context_(std::make_shared<Context>(options.index, options.memory_limit)),
        info_(describe_as_asked(*context_, options)),
        compiler_({.architecture = architecture_for(info_.sm, options.arch),
                   .bundle = options.bundle,
                   .warn = options.warn,
                   .sources = options.sources.empty() ? kernel_files() : options.sources,
                   .newest_cuda_major = context_->driver().major_version()}),
        launcher_(*context_, info_.target),
        blas_(*context_, info_),
        staging_(*context_) {
    info_.compiler = compiler_.version();
    info_.cublas = blas_.version();
  }

  // Synchronises only our own stream: the caller's may be gone by now.
  ~CudaDevice() override {
    const Context::Scope scope(*context_);
    context_->driver().cuStreamSynchronize(own_stream_.get());
  }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  [[nodiscard]] Buffer allocate(std::size_t bytes) override { return context_->allocate(bytes); }
  [[nodiscard]] Buffer allocate_mapped(std::size_t bytes) override {
    return context_->allocate_mapped(bytes);
  }
  [[nodiscard]] std::size_t free_memory() const override { return context_->free_memory(); }

  void upload(void* to, const void* from, std::size_t bytes) override {
    staging_.upload(to, from, bytes, running_stream("upload"));
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    staging_.download(to, from, bytes, running_stream("download"));
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    if (bytes == 0) return;
    context_->call("copy GPU memory", &Driver::cuMemcpyDtoDAsync, address_of(to), address_of(from), bytes,
                   stream());
  }

  void fill(void* to, std::uint8_t value, std::size_t bytes) override {
    if (bytes == 0) return;
    context_->call("fill GPU memory", &Driver::cuMemsetD8Async, address_of(to), value, bytes, stream());
  }

  void compile(const KernelSpec& kernel) override { compiler_.binary(kernel); }
  void load(std::span<const KernelSpec> kernels) override { launcher_.load(kernels, compiler_); }
  [[nodiscard]] int kernels_compiled() const override { return compiler_.compiled(); }

  void enqueue(const KernelSpec& kernel, Grid grid, const void* params) override {
    launcher_.launch(kernel, grid, params, stream(), !std::exchange(has_just_joined_, false));
  }

  // Programmatic dependent launch is for neighbours in one stream, so neither end of a branch uses it.
  void fork(const KernelSpec& kernel, Grid grid, const void* params) override {
    order(stream(), side_stream_.get(), "fork a stream");
    launcher_.launch(kernel, grid, params, side_stream_.get(), false);
  }

  void join() override {
    order(side_stream_.get(), stream(), "join a stream");
    has_just_joined_ = true;
  }

  void multiply(const GemmCall& product) override { blas_.multiply(product, stream()); }
  [[nodiscard]] std::vector<std::string> algorithms(const GemmCall& product) override {
    return blas_.algorithms(product);
  }

  [[nodiscard]] kernels::TensorMap map_tiles(const TiledMatrix& matrix) override {
    const std::array size{static_cast<cuuint64_t>(matrix.columns), static_cast<cuuint64_t>(matrix.rows)};
    const cuuint64_t row_bytes = matrix.row_stride * sizeof(kernels::Half);
    const std::array<cuuint32_t, 2> box{64, static_cast<cuuint32_t>(matrix.box_rows)};
    const std::array<cuuint32_t, 2> steps{1, 1};
    const bool bf16 = info_.target.half_type() == DataType::bf16;
    CUtensorMap map{};
    context_->call(fmt::format("map {}x{} elements at {} with a row stride of {} in boxes of {} rows",
                               matrix.rows, matrix.columns, matrix.data, matrix.row_stride, matrix.box_rows),
                   &Driver::cuTensorMapEncodeTiled, &map,
                   bf16 ? CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 : CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2U,
                   const_cast<void*>(matrix.data), size.data(), &row_bytes, box.data(), steps.data(),
                   CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                   CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return std::bit_cast<kernels::TensorMap>(map);
  }

  [[nodiscard]] Replay record(const std::function<void()>& work) override {
    recording_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> ends_in_any_case(&recording_,
                                                                  [](bool* flag) { *flag = false; });
    const std::shared_ptr<CUgraphExec_st> executable = context_->record(own_stream_.get(), work);
    return [this, executable] {
      context_->call("launch a graph", &Driver::cuGraphLaunch, executable.get(), running_stream("replay"));
    };
  }

  double time(const std::function<void()>& work) override {
    return context_->time(running_stream("time"), marks_, work).front();
  }

  // The new stream waits for the work on our own. A caller's stream is never touched again once it has been
  // replaced, so the caller must synchronise it first.
  void use_stream(void* stream) override {
    auto* const next = stream != nullptr ? static_cast<CUstream>(stream) : own_stream_.get();
    if (next != own_stream_.get()) {
      constexpr std::string_view action = "use the given stream";
      CUcontext owner = nullptr;
      context_->call(action, &Driver::cuStreamGetCtx, next, &owner);
      if (owner != context_->handle()) {
        throw bad_input("the stream is not of the primary context of {}; create it with that device current",
                        info_.name);
      }
      order(own_stream_.get(), next, action);
    }
    stream_ = next;
  }

  void synchronize() override {
    context_->call("wait for the GPU", &Driver::cuStreamSynchronize, running_stream("wait"));
  }

  [[nodiscard]] const Sensors& sensors() override {
    if (!sensors_) sensors_ = open_sensors(bus_of(context_->driver(), context_->card()));
    return *sensors_;
  }

 private:
  // Graph capture is always on our own stream: the caller's may be a default stream, or in use elsewhere.
  [[nodiscard]] CUstream stream() const { return recording_ ? own_stream_.get() : stream_; }

  [[nodiscard]] CUstream running_stream(std::string_view action) const {
    if (recording_) throw unavailable("cannot {} while a graph is being recorded", action);
    return stream_;
  }

  /// Later work on `second` waits for the work so far on `first`. While recording, this is an edge of the
  /// graph.
  void order(CUstream first, CUstream second, std::string_view action) {
    context_->call(action, &Driver::cuEventRecord, handover_.get(), first);
    context_->call(action, &Driver::cuStreamWaitEvent, second, handover_.get(), 0U);
  }

  std::shared_ptr<const Context> context_;
  DeviceInfo info_;
  Compiler compiler_;
  Owned<CUstream> own_stream_ = context_->make_stream();
  CUstream stream_ = own_stream_.get();
  Owned<CUstream> side_stream_ = context_->make_stream();
  bool recording_ = false;
  bool has_just_joined_ = false;
  std::array<Owned<CUevent>, 2> marks_{context_->make_event(CU_EVENT_DEFAULT),
                                       context_->make_event(CU_EVENT_DEFAULT)};
  Owned<CUevent> handover_ = context_->make_event(CU_EVENT_DISABLE_TIMING);
  Launcher launcher_;
  Blas blas_;
  Staging staging_;
  std::unique_ptr<Sensors> sensors_;  ///< Opened when first asked for: an app has no need of NVML.
};

}  // namespace
}  // namespace deltatune::cuda

std::unique_ptr<deltatune::Device> deltatune::open_cuda_device(const DeviceOptions& options) {
  return std::make_unique<cuda::CudaDevice>(options);
}
