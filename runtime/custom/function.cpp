#include "runtime/custom/function.hpp"

#include <array>
#include <limits>

#include "runtime/cuda/card.hpp"

namespace deltatune::custom {
namespace {

using cuda::Driver;

/// The driver refuses larger clusters unless it is asked for them.
constexpr int portable_cluster_blocks = 8;

unsigned launch_field(std::int64_t value, const char* what, const std::string& kernel, int least = 1) {
  if (value < least || value > std::numeric_limits<int>::max()) {
    throw unavailable("cannot launch kernel {}: its {} is {}", kernel, what, value);
  }
  return static_cast<unsigned>(value);
}

}  // namespace

CompilerOptions options_for_card(int sm, int newest_cuda_major, const Warn& warn,
                                 const std::filesystem::path& bundle) {
  Architecture architecture = architecture_for(sm);
  architecture.specific = true;
  return {
      .architecture = architecture, .bundle = bundle, .warn = warn, .newest_cuda_major = newest_cuda_major};
}

Gpu::Gpu(int index, const Warn& warn, const std::filesystem::path& bundle)
    : context(std::make_shared<cuda::Context>(index)),
      info(cuda::describe_card(context->driver(), context->card())),
      compiler(options_for_card(info.sm, context->driver().major_version(), warn, bundle)) {
  info.compiler = compiler.version();
}

Function::Function(Gpu& gpu, const Source& source, const Instance& instance, const Constants& constants)
    : context_(gpu.context), name_(source.kernel), launch_(instance.launch) {
  const Binary binary = gpu.compiler.binary_of(program_of(source, instance));
  const std::int64_t most_shared_bytes = launch_.shared_formula.empty()
                                             ? launch_.shared_bytes
                                             : gpu.info.target.shared_bytes - binary.static_shared_bytes();
  module_ =
      cuda::load_module(*context_, binary, binary.entry_point(),
                        static_cast<int>(launch_field(most_shared_bytes, "shared_bytes", name_, 0)), name_);
  if (volume_of(launch_.cluster) > portable_cluster_blocks) {
    context_->call("allow large clusters of kernel " + name_, &Driver::cuFuncSetAttribute, module_.function,
                   CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  }

  // Uses its own stream, as the app's may be capturing a graph.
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

void Function::launch(CUstream stream, const std::vector<Parameter>& arguments,
                      const Footprint& footprint) const {
  check(arguments);
  std::vector<void*> addresses;
  addresses.reserve(arguments.size());
  for (const Parameter& argument : arguments) addresses.push_back(const_cast<void*>(argument.value.data));

  const auto field = [&](std::int64_t value, const char* what) { return launch_field(value, what, name_); };
  const Extent &grid = footprint.grid, &block = launch_.block, &cluster = launch_.cluster;
  std::array<CUlaunchAttribute, 2> attributes{};
  CUlaunchConfig config{field(grid.x, "grid.x"),
                        field(grid.y, "grid.y"),
                        field(grid.z, "grid.z"),
                        field(block.x, "block.x"),
                        field(block.y, "block.y"),
                        field(block.z, "block.z"),
                        launch_field(footprint.shared_bytes, "shared_bytes", name_, 0),
                        stream,
                        attributes.data()};
  if (launch_.cooperative) cuda::add_attribute(config, CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  if (volume_of(cluster) != 1) {
    cuda::add_attribute(config, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {
        field(cluster.x, "cluster.x"), field(cluster.y, "cluster.y"), field(cluster.z, "cluster.z")};
  }
  cuda::launch_function(*context_, module_.function, config, addresses.data(), [this] { return name_; });
}

}  // namespace deltatune::custom
