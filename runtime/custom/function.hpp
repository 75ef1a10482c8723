#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/cuda/module.hpp"
#include "runtime/custom/geometry.hpp"
#include "runtime/custom/instance.hpp"
#include "runtime/custom/signature.hpp"
#include "runtime/jit/compiler.hpp"

namespace deltatune::custom {

/// How users' kernels are compiled for a card and its driver.
CompilerOptions options_for_card(int sm, int newest_cuda_major, const Warn& warn,
                                 const std::filesystem::path& bundle = {});

/// A card and its compiler. It leaves out what only the model needs, such as cuBLAS, and so opens quickly.
struct Gpu {
  Gpu(int index, const Warn& warn, const std::filesystem::path& bundle = {});

  std::shared_ptr<const cuda::Context> context;
  DeviceInfo info;
  Compiler compiler;
};

using Constants = std::map<std::string, Bytes>;

/// An instance on the card, with its constant memory filled.
class Function {
 public:
  Function(Gpu& gpu, const Source& source, const Instance& instance, const Constants& constants);

  [[nodiscard]] const Signature& signature() const { return signature_; }

  /// Arguments that do not fit are bad input.
  void check(const std::vector<Parameter>& arguments) const;

  /// Checks them too. Safe on any thread.
  void launch(CUstream stream, const std::vector<Parameter>& arguments, const Footprint& footprint) const;

  /// At the instance's own size.
  void launch(CUstream stream, const std::vector<Parameter>& arguments) const {
    launch(stream, arguments, {launch_.grid, launch_.shared_bytes});
  }

 private:
  struct Variable {
    CUdeviceptr address = 0;
    std::size_t size = 0;
  };

  [[nodiscard]] Variable variable(const std::string& name) const;

  std::shared_ptr<const cuda::Context> context_;
  std::string name_;
  Launch launch_;
  cuda::Module module_;
  Signature signature_;
};

}  // namespace deltatune::custom
