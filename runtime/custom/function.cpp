#include "runtime/custom/function.hpp"

#include <limits>

#include "runtime/cuda/card.hpp"

namespace deltatune::custom {
namespace {

using cuda::Driver;

CUlaunchConfig shape_of(const Launch& launch, const std::string& kernel) {
  const auto checked = [&](std::int64_t value, const char* what, int least = 1) {
    if (value < least || value > std::numeric_limits<int>::max()) {
      throw unavailable("cannot launch kernel {}: its {} is {}", kernel, what, value);
    }
    return static_cast<unsigned>(value);
  };
  const auto& [grid, block, shared_bytes] = launch;
  return {checked(grid.x, "grid.x"),
          checked(grid.y, "grid.y"),
          checked(grid.z, "grid.z"),
          checked(block.x, "block.x"),
          checked(block.y, "block.y"),
          checked(block.z, "block.z"),
          checked(shared_bytes, "shared_bytes", 0)};
}

}  // namespace

CompilerOptions options_for_card(int sm, int newest_cuda_major, const Warn& warn) {
  return {.architecture = architecture_for(sm),
          .warn = warn,
          .sources = {},
          .newest_cuda_major = newest_cuda_major};
}

Gpu::Gpu(int index, const Warn& warn)
    : context(std::make_shared<cuda::Context>(index)),
      info(cuda::describe_card(context->driver(), context->card())),
      compiler(options_for_card(info.sm, context->driver().major_version(), warn)) {
  info.compiler = compiler.version();
}

Function::Function(Gpu& gpu, const Source& source, const Instance& instance, const Constants& constants)
    : context_(gpu.context), name_(source.kernel), shape_(shape_of(instance.launch, name_)) {
  const Binary binary = gpu.compiler.binary_of(program_of(source, instance.preamble));
  module_ = cuda::load_module(*context_, binary, binary.entry_point(),
                              static_cast<int>(shape_.sharedMemBytes), name_);

  // A stream of its own, as the app's may be recording a graph.
  const std::string action = "set up kernel " + name_;
  const cuda::Owned<CUstream> stream = context_->make_stream();
  std::vector<std::pair<CUdeviceptr, Bytes>> uploads;
  for (const auto& [name, bytes] : constants) {
    const Variable room = variable(name);
    if (bytes.size > room.size) {
      throw bad_input("the constant {} of kernel {} has {} bytes, and was given {}", name, name_, room.size,
                      bytes.size);
    }
    uploads.emplace_back(room.address, bytes);
  }
  const Variable parameters = variable(Signature::variable);
  std::vector<std::uint32_t> codes(parameters.size / sizeof(std::uint32_t));
  for (const auto& [address, bytes] : uploads) {
    context_->call(action, &Driver::cuMemcpyHtoDAsync, address, bytes.data, bytes.size, stream.get());
  }
  context_->call(action, &Driver::cuMemcpyDtoHAsync, codes.data(), parameters.address, parameters.size,
                 stream.get());
  context_->call(action, &Driver::cuStreamSynchronize, stream.get());
  signature_ = Signature(std::move(codes));
}

Function::Variable Function::variable(const std::string& name) const {
  const cuda::Context::Scope scope(*context_);
  Variable found;
  const CUresult result =
      context_->driver().cuModuleGetGlobal(&found.address, &found.size, module_.handle.get(), name.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) {
    throw bad_input("the source of kernel {} has no __constant__ variable {} outside any namespace", name_,
                    name);
  }
  context_->driver().check(result, "find the variable " + name);
  return found;
}

void Function::check(const std::vector<Parameter>& arguments) const {
  if (const auto objection = signature_.objection_to(arguments))
    throw bad_input("kernel {} {}", name_, *objection);
}

void Function::launch(CUstream stream, const std::vector<Parameter>& arguments) const {
  check(arguments);
  std::vector<void*> addresses;
  addresses.reserve(arguments.size());
  for (const Parameter& argument : arguments) addresses.push_back(const_cast<void*>(argument.value.data));
  CUlaunchConfig config = shape_;
  config.hStream = stream;
  cuda::launch_function(*context_, module_.function, config, addresses.data(), [this] { return name_; });
}

}  // namespace deltatune::custom
