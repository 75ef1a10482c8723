#pragma once

#include <gmock/gmock.h>

#include <numeric>

#include "deltatune/kernel_tuning.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/cuda/open.hpp"
#include "tests/harness/failure.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/harness/variable.hpp"

namespace deltatune::custom {

using testing::AllOf;
using testing::HasSubstr;

constexpr int count = 1000;

/// out = 2 in, unless VICE plants a fault.
inline constexpr const char* doubling_source = R"(
enum InjectedFault { none, wrong, past_the_end, before_the_start, unwritten, racy, crash, hang };
__device__ int runs;
__global__ void doubling(float* out, const float* in, int n) {
  const int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i == 0 && VICE == past_the_end) out[n] = 0;
  if (i == 0 && VICE == before_the_start) const_cast<float*>(in)[-2] = 0;
  if (i == 0 && VICE == crash) *(volatile float*)(long)(n - n % 8) = 0;
  while (VICE == hang && *(volatile int*)&runs == 0) {}
  if (i >= n || (i == 7 && VICE == unwritten)) return;
  out[i] = 2 * in[i] + (i == 5 && VICE == wrong) + (i == 1 && VICE == racy ? ++runs % 2 * 1e-6F : 0);
}
)";

/// A kernel and its workload, with a home of their own.
class OwnKernel : public testing::Test {
 protected:
  OwnKernel() {
    kernel.knobs = {{"BLOCK", {32, 256}}, {"VICE", {"none"}}};
    kernel.launch = [](const Config& knobs) {
      return Launch{{(count + knobs["BLOCK"] - 1) / knobs["BLOCK"]}, {knobs["BLOCK"]}};
    };
    std::iota(input.begin(), input.end(), 0.F);
    for (const float value : input) answer.push_back(2 * value);
    workload.arguments = {Argument::output(count, answer), Argument::array(input), Argument::scalar(count)};
    options.on_warning = [this](const std::string& text) { warnings += text + '\n'; };
  }

  TuneResult run() { return tune(kernel, workload, options); }
  std::string refusal() {
    return failure_of(ErrorKind::bad_input, [&] { run(); });
  }

  Sandbox sandbox;
  ScopedVariable data{"XDG_DATA_HOME", sandbox.path("data")}, cache{"XDG_CACHE_HOME", sandbox.path("cache")};
  Kernel kernel{.name = "doubling", .source = doubling_source, .size = {count}};
  std::vector<float> input = std::vector<float>(count), answer;
  Workload workload;
  TuneOptions options;
  std::string warnings;
};

/// These also run on the fake card. CUDA is in use in this process before any of them tunes.
class GpuOwnKernel : public OwnKernel {
 protected:
  void SetUp() override {
    const std::vector<DeviceInfo> cards = list_devices();
    if (cards.empty()) GTEST_SKIP() << "no GPU";
    card = cards[0];
    context = std::make_shared<cuda::Context>(0);
    stream = context->make_stream();
  }

  /// There, fewer blocks always take less time.
  [[nodiscard]] bool is_fake() const { return card.name == "Fake card"; }

  float* on_card(const std::vector<float>& values) {
    const std::size_t bytes = values.size() * sizeof(float);
    void* memory = buffers.emplace_back(context->allocate(bytes)).get();
    context->call("upload", &cuda::Driver::cuMemcpyHtoDAsync, cuda::address_of(memory), values.data(), bytes,
                  stream.get());
    context->call("wait", &cuda::Driver::cuStreamSynchronize, stream.get());
    return static_cast<float*>(memory);
  }

  std::vector<float> from_card(const float* memory) {
    std::vector<float> values(count);
    context->call("download", &cuda::Driver::cuMemcpyDtoHAsync, values.data(), cuda::address_of(memory),
                  count * sizeof(float), stream.get());
    context->call("wait", &cuda::Driver::cuStreamSynchronize, stream.get());
    return values;
  }

  std::vector<float> output_of(const LoadedKernel& loaded) {
    float* out = on_card(input);
    loaded.launch(stream.get(), out, on_card(input), count);
    return from_card(out);
  }

  DeviceInfo card;
  std::shared_ptr<cuda::Context> context;
  cuda::Owned<CUstream> stream;
  std::vector<Buffer> buffers;
};

}  // namespace deltatune::custom
