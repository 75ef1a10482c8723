#include "tests/simulator/host_compiler.hpp"

#include <fmt/core.h>

#include <cstdio>
#include <random>
#include <stdexcept>

#include "runtime/jit/sources.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune {
EmbeddedFiles twin_files();
}

namespace deltatune::simulator {

std::filesystem::path compile_for_host(const KernelSpec& kernel, int sm) {
  // With the twins in place of kernels/arch/, generations differ only in the type of the residual.
  const std::string options = fmt::format("{} -DDT_SM={}", DELTATUNE_SIMULATOR_COMPILE, sm >= 80 ? 80 : 60);
  const std::string unit = kernel.translation_unit();
  const std::string key = hash_of(options + unit + source_hash(kernel) + source_hash(twin_files()));
  std::filesystem::path library = fmt::format("{}/{}-{}.so", DELTATUNE_SIMULATOR_CACHE, kernel.name, key);
  // The file's modification time records its last use, for whoever prunes the cache.
  std::error_code missing;
  std::filesystem::last_write_time(library, std::filesystem::file_time_type::clock::now(), missing);
  if (std::filesystem::exists(library)) return library;

  std::filesystem::create_directories(library.parent_path());
  const std::string draft = fmt::format("{}.{:08x}", library.string(), std::random_device()());
  std::FILE* compiler = popen(fmt::format("{} -x c++ - -o '{}'", options, draft).c_str(), "we");
  const bool sent = compiler != nullptr && std::fputs(unit.c_str(), compiler) >= 0;
  if (compiler == nullptr || pclose(compiler) != 0 || !sent)
    throw std::runtime_error("cannot compile " + kernel.label());
  std::filesystem::rename(draft, library);
  return library;
}

}  // namespace deltatune::simulator
