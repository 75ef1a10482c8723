#pragma once

#include <string>

#include "runtime/cuda/context.hpp"
#include "runtime/jit/binary.hpp"

namespace deltatune::cuda {

/// A loaded CUDA module and its kernel.
struct Module {
  Owned<CUmodule> handle;
  CUfunction function = nullptr;
};

/// The kernel named `entry` may then have `shared_bytes` of dynamic shared memory. Messages call it `label`.
Module load_module(const Context& context, const Binary& binary, const std::string& entry, int shared_bytes,
                   const std::string& label);

/// `config.attrs` must have room for one more.
inline CUlaunchAttributeValue& add_attribute(CUlaunchConfig& config, CUlaunchAttributeID id) {
  config.attrs[config.numAttrs].id = id;
  return config.attrs[config.numAttrs++].value;
}

/// `function` must have been loaded in this context.
void launch_function(const Context& context, CUfunction function, const CUlaunchConfig& config,
                     void** arguments, const std::function<std::string()>& label);

}  // namespace deltatune::cuda
