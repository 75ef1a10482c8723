#include "runtime/jit/nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "runtime/jit/shared_library.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

// Before it, NVRTC aborts the process (12.0), fails on sm_90, or serialises every wgmma product (to 12.8).
constexpr std::pair oldest_version{12, 9};

// CUDA 13 starts at sm_75; 12.9 covers every known generation.
std::string what_to_install(int generation, int newest_major) {
  const bool needs_12 = generation < 75 || newest_major < 13;
  return fmt::format(
      "install NVRTC {} (from the CUDA toolkit, `cuda-nvrtc=12.9` from conda-forge, or with `pip install "
      "--target "
      "FOLDER 'nvidia-cuda-nvrtc-cu12==12.9.*'`) and set DELTATUNE_NVRTC to the path of its libnvrtc.so.12{}",
      needs_12 ? "12.9" : "12.9 or 13", needs_12 ? "" : " or libnvrtc.so.13");
}

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size());
  std::transform(strings.begin(), strings.end(), pointers.begin(), [](auto& text) { return text.c_str(); });
  return pointers;
}

}  // namespace

struct Nvrtc::Api {
  SharedLibrary library;
  DELTATUNE_IMPORT(nvrtcVersion);
  DELTATUNE_IMPORT(nvrtcGetErrorString);
  DELTATUNE_IMPORT(nvrtcGetNumSupportedArchs);
  DELTATUNE_IMPORT(nvrtcGetSupportedArchs);
  DELTATUNE_IMPORT(nvrtcCreateProgram);
  DELTATUNE_IMPORT(nvrtcDestroyProgram);
  DELTATUNE_IMPORT(nvrtcCompileProgram);
  DELTATUNE_IMPORT(nvrtcGetProgramLogSize);
  DELTATUNE_IMPORT(nvrtcGetProgramLog);
  DELTATUNE_IMPORT(nvrtcGetCUBINSize);
  DELTATUNE_IMPORT(nvrtcGetCUBIN);
  DELTATUNE_IMPORT(nvrtcGetPTXSize);
  DELTATUNE_IMPORT(nvrtcGetPTX);
  std::pair<int, int> version;
  std::string version_text;
  std::uintmax_t file_size = 0;  // Tells the patch releases of one version apart.

  explicit Api(SharedLibrary opened) : library(std::move(opened)) {
    check(nvrtcVersion(&version.first, &version.second));
    version_text = fmt::format("{}.{}", version.first, version.second);
    std::error_code ignored;
    file_size = std::filesystem::file_size(library.path(), ignored);
    // NVRTC opens its builtins by their bare name, which finds them off the library path once they are
    // loaded.
    SharedLibrary::open(library.path().replace_filename("libnvrtc-builtins.so." + version_text));
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS)
      throw unavailable("{}: {}", library.path().string(), nvrtcGetErrorString(result));
  }

  [[nodiscard]] bool covers(int sm) const {
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> supported(count);
    check(nvrtcGetSupportedArchs(supported.data()));
    return std::count(supported.begin(), supported.end(), sm) > 0;
  }

  /// Null if it can be used.
  [[nodiscard]] const char* objection(int generation, int newest_major) const {
    if (version < oldest_version) return "is too old for the kernels";
    if (version.first > newest_major) return "is too new for the driver";
    return covers(generation) ? nullptr : "does not cover it";
  }

  std::string fetch(nvrtcProgram program, decltype(nvrtcGetPTXSize) get_size,
                    decltype(nvrtcGetPTX) get) const {
    std::size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  }
};

std::shared_ptr<const Nvrtc::Api> Nvrtc::find(const Architecture& architecture, int newest_major) {
  const char* named = std::getenv("DELTATUNE_NVRTC");
  const bool is_named = named != nullptr && *named != '\0';
  std::string problem = "found no NVRTC";
  if (newest_major < 13) problem += " that suits the driver";
  for (const auto& path :
       is_named ? std::vector<std::filesystem::path>{named} : toolkit_candidates("nvrtc", newest_major)) {
    std::string reason;
    if (const auto library = SharedLibrary::open(path, &reason)) {
      auto api = std::make_shared<const Api>(*library);
      const char* objection = api->objection(architecture.generation, newest_major);
      if (objection == nullptr) return api;
      problem = fmt::format("NVRTC {} ({}) {}", api->version_text, library->path().string(), objection);
    } else if (is_named) {
      problem = fmt::format("DELTATUNE_NVRTC names no library ({})", reason);
    }
  }
  throw unavailable("cannot compile for sm_{}: {}; {}", architecture.generation, problem,
                    what_to_install(architecture.generation, newest_major));
}

Nvrtc::Nvrtc(const Architecture& architecture, int newest_major) : api_(find(architecture, newest_major)) {
  const bool ptx = architecture.through_ptx || !api_->covers(architecture.card);
  target_ =
      ptx ? fmt::format("compute_{}", architecture.generation) : fmt::format("sm_{}", architecture.card);
  if (architecture.generation == 90) target_ += 'a';

  options_ = {"--gpu-architecture=" + target_,
              fmt::format("-DDT_SM={}", architecture.generation),
              "-std=c++20",
              "-default-device",
              "-lineinfo",
              "--no-source-include"};
  if (!ptx) options_.emplace_back("--ptxas-options=-v");
  options_.emplace_back("--no-cache");  // NVRTC's own cache would start the driver.
}

std::string Nvrtc::version() const { return api_->version_text; }

std::string Nvrtc::identity() const {
  std::string identity = fmt::format("NVRTC {} of {} bytes", version(), api_->file_size);
  for (const std::string& option : options_) identity += ' ' + option;
  return identity;
}

Binary Nvrtc::compile(const KernelSpec& kernel, EmbeddedFiles sources) const {
  std::vector<std::string> paths;
  std::vector<std::string> texts;
  for (const EmbeddedFile& file : sources) {
    paths.emplace_back(file.path);
    texts.emplace_back(file.text);
  }
  nvrtcProgram program = nullptr;
  api_->check(api_->nvrtcCreateProgram(&program, kernel.translation_unit().c_str(),
                                       (kernel.name + ".cu").c_str(), static_cast<int>(paths.size()),
                                       c_strings(texts).data(), c_strings(paths).data()));
  const std::unique_ptr<nvrtcProgram, decltype(api_->nvrtcDestroyProgram)> owner(&program,
                                                                                 api_->nvrtcDestroyProgram);

  const nvrtcResult result =
      api_->nvrtcCompileProgram(program, static_cast<int>(options_.size()), c_strings(options_).data());
  std::string log = api_->fetch(program, api_->nvrtcGetProgramLogSize, api_->nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (result != NVRTC_SUCCESS) {
    throw unavailable("kernel {} does not compile for {} with NVRTC {} ({}):\n{}", kernel.label(), target_,
                      version(), api_->nvrtcGetErrorString(result), log);
  }
  return {emits_ptx() ? api_->fetch(program, api_->nvrtcGetPTXSize, api_->nvrtcGetPTX)
                      : api_->fetch(program, api_->nvrtcGetCUBINSize, api_->nvrtcGetCUBIN),
          log};
}

}  // namespace deltatune
