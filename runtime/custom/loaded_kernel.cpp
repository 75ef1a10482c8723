#include "runtime/custom/function.hpp"
#include "runtime/custom/lookup.hpp"

namespace deltatune::custom {

struct LoadedKernel::State {
  Lookup::Found found;
  Function function;
};

LoadedKernel::LoadedKernel(const Kernel& kernel, const LoadOptions& options) {
  const Lookup lookup(kernel, options);
  if (!lookup.records().empty()) {
    for (const std::string& name : lookup.records().front().constants) {
      if (kernel.constants.contains(name)) continue;
      throw bad_input("kernel {} was tuned with the constant {}; give its values here too", kernel.name,
                      name);
    }
  }
  Gpu gpu(options.device, options.on_warning);
  const Lookup::Found found = lookup.for_card(gpu.info.name, gpu.info.sm);
  state_ =
      std::make_shared<State>(State{found, Function(gpu, lookup.source(), found.instance, kernel.constants)});
}

const std::string& LoadedKernel::match() const { return state_->found.match; }
const Config& LoadedKernel::config() const { return state_->found.instance.config; }
std::vector<Parameter> LoadedKernel::parameters() const { return state_->function.signature().parameters(); }

void LoadedKernel::launch_with(void* stream, const std::vector<Parameter>& arguments) const {
  state_->function.launch(static_cast<CUstream>(stream), arguments);
}

}  // namespace deltatune::custom
