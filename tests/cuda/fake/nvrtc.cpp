// Stands in for NVRTC, with the host's compiler. It serves kernels that need no barrier and no CUDA header.
#include <fmt/core.h>
#include <nvrtc.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "runtime/support/files.hpp"
#include "tests/cuda/fake/host_kernel.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
struct _nvrtcProgram {
  std::string text, kernel, code, log;
  std::map<std::string, std::string> headers;
};

namespace deltatune::fake {
namespace {

constexpr const char* before_source = R"(
#define __global__
#define __device__
#define __constant__
struct HostIndex { unsigned x, y, z; };
static HostIndex gridDim, blockDim, blockIdx, threadIdx;
static float atomicAdd(float* sum, float value) { return (*sum += value) - value; }
static void __trap() { __builtin_trap(); }

static bool host_advance(HostIndex& index, const HostIndex& end) {
  return (index.x = (index.x + 1) % end.x) || (index.y = (index.y + 1) % end.y) || (index.z = (index.z + 1) % end.z);
}
struct HostKernel { unsigned long parameters; const unsigned long* sizes; void (*run)(const unsigned*, void**); };
template <auto kernel, class... P>
HostKernel host_kernel_of(void (*)(P...)) {
  static const unsigned long sizes[] = {sizeof(P)..., 0};
  return {sizeof...(P), sizes, [](const unsigned* shape, void** arguments) {
    struct Call { Call(P... values) {
      do { do kernel(values...); while (host_advance(threadIdx, blockDim)); } while (host_advance(blockIdx, gridDim));
    } };
    gridDim = {shape[0], shape[1], shape[2]};
    blockDim = {shape[3], shape[4], shape[5]};
    Call{*static_cast<P*>(*arguments++)...};
  }};
}
)";

nvrtcResult give(const std::string& text, char* out) {
  return out[text.copy(out, text.size())] = '\0', NVRTC_SUCCESS;
}

}  // namespace

extern "C" {

nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, NVRTC_SUCCESS; }
const char* nvrtcGetErrorString(nvrtcResult) { return "refused"; }
nvrtcResult nvrtcGetNumSupportedArchs(int* count) { return *count = 1, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetSupportedArchs(int* supported) { return *supported = 90, NVRTC_SUCCESS; }

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* text, const char*, int count,
                               const char* const* headers, const char* const* names) {
  *program = new _nvrtcProgram{text};
  for (int i = 0; i < count; ++i) (*program)->headers[names[i]] = headers[i];
  return NVRTC_SUCCESS;
}
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) { return delete *program, NVRTC_SUCCESS; }
nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* kernel) {
  return program->kernel = kernel, NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetLoweredName(nvrtcProgram, const char*, const char** name) {
  return *name = "host_kernel", NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  const std::filesystem::path stem = cache_folder() / fmt::format("host-{:08x}", std::random_device()());
  write_atomically(stem, fmt::format("{0}{1}\nHostKernel host_kernel = host_kernel_of<{2}>({2});\n",
                                     before_source, program->text, program->kernel));
  std::string command =
      fmt::format("'{1}' -std=c++20 -w -shared -fPIC -nostdlib -x c++ '{0}' -o '{0}.so' 2>'{0}.log'",
                  stem.string(), DELTATUNE_HOST_COMPILER);
  if (program->text.find("include") != std::string::npos) {
    for (const auto& [name, text] : program->headers) write_atomically(stem.string() + ".d/" + name, text);
    command += fmt::format(" '-I{}.d'", stem.string());
  }
  for (const std::string_view option : std::vector(options, options + count)) {
    if (option.starts_with("-I") || option.starts_with("-D")) command += fmt::format(" '{}'", option);
  }
  const bool compiled = std::system(command.c_str()) == 0;
  program->log = read_file(stem.string() + ".log", 1 << 20);
  program->code = fmt::format("{}{}.so", host_code_mark, stem.string());
  return compiled ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  return *size = program->log.size() + 1, NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) { return give(program->log, log); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size) {
  return *size = program->code.size() + 1, NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* code) { return give(program->code, code); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, std::size_t*) { return NVRTC_ERROR_INVALID_PROGRAM; }
nvrtcResult nvrtcGetPTX(nvrtcProgram, char*) { return NVRTC_ERROR_INVALID_PROGRAM; }

}  // extern "C"
}  // namespace deltatune::fake
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
