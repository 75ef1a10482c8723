#include <algorithm>

#include "runtime/custom/function.hpp"
#include "runtime/custom/lookup.hpp"

namespace deltatune::custom {

struct LoadedKernel::State {
  std::string name;
  Size size;
  std::vector<std::string> size_names;
  SizeReader reader;
  std::vector<Choice> choices;
  std::vector<Function> functions;  ///< One for each choice.

  [[nodiscard]] std::size_t index_for(const Size& wanted) const {
    if (!size_names.empty() && wanted.size() != size_names.size())
      throw bad_input("kernel {} has {} sizes, and was given {}", name, size_names.size(), wanted.size());
    if (std::ranges::any_of(wanted, [](std::int64_t each) { return each < 0; }))
      throw bad_input("kernel {} cannot run, as a size is negative", label_of(name, wanted));
    if (const Choice* choice = choose(choices, wanted, size)) return choice - choices.data();
    const bool is_suspect = std::ranges::any_of(choices, &Choice::suspect);
    throw bad_input("nothing that was tuned may run kernel {}{}; tune it at that size{}",
                    label_of(name, wanted),
                    is_suspect ? ", as a winner was found wrong at some other size" : "",
                    is_suspect ? "" : ", or with a grid and conditions that allow it");
  }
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
  Gpu gpu(options.device, options.on_warning, options.bundle);
  State state{kernel.name, lookup.size(), lookup.size_names(), lookup.size_reader(),
              lookup.for_card(gpu.info.name, gpu.info.sm)};
  for (const Choice& choice : state.choices)
    state.functions.emplace_back(gpu, lookup.source(), choice.instance, kernel.constants);
  state_ = std::make_shared<State>(std::move(state));
}

const std::string& LoadedKernel::match() const {
  return state_->choices[state_->index_for(state_->size)].match;
}
const Config& LoadedKernel::config() const { return config_at(state_->size); }
const std::vector<std::string>& LoadedKernel::size_names() const { return state_->size_names; }

const Config& LoadedKernel::config_at(const Size& size) const {
  return state_->choices[state_->index_for(size)].instance.config;
}

std::vector<Parameter> LoadedKernel::parameters() const {
  return state_->functions[state_->index_for(state_->size)].signature().parameters();
}

void LoadedKernel::launch_with(void* stream, const std::vector<Parameter>& arguments,
                               const Size& size) const {
  const Size real = size.empty() ? state_->reader.read(arguments) : size;
  const std::size_t index = state_->index_for(real);
  const Footprint footprint = state_->choices[index].geometry.at(real);
  const Function& function = state_->functions[index];
  const bool has_no_work = volume_of(footprint.grid) == 0 && std::ranges::count(real, 0) > 0;
  if (has_no_work) return function.check(arguments);
  function.launch(static_cast<CUstream>(stream), arguments, footprint);
}

}  // namespace deltatune::custom
