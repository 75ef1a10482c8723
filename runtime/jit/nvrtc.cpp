#include "runtime/jit/nvrtc.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "runtime/jit/headers.hpp"
#include "runtime/jit/shared_library.hpp"
#include "runtime/jit/sources.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

// Older NVRTC aborts the process (12.0), fails on sm_90, or serialises every wgmma (up to 12.8).
constexpr std::pair oldest_version{12, 9};

constexpr const char* standard = "-std=c++20";
constexpr const char* line_numbers = "-lineinfo";
constexpr const char* only_given_headers = "--no-source-include";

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

/// With the lines that show its place, up to the next blank one.
std::string first_error(const std::string& log) {
  const std::size_t word = std::min(log.find("error:"), log.find("error "));
  const std::size_t start = word == std::string::npos ? 0 : log.rfind('\n', word) + 1;
  const std::string error = log.substr(start, log.find("\n\n", start) - start);
  return error.substr(0, error.find_last_not_of('\n') + 1);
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
  DELTATUNE_IMPORT(nvrtcAddNameExpression);
  DELTATUNE_IMPORT(nvrtcGetLoweredName);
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

  /// Why this library cannot be used, or null.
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

  /// Gives no code if it does not compile. `kernel`, unless it is empty, is the one whose symbol to find.
  [[nodiscard]] Binary compile(const std::string& text, const std::string& name, EmbeddedFiles headers,
                               const std::vector<std::string>& options, bool ptx,
                               const std::string& kernel = {}) const {
    std::vector<std::string> paths;
    std::vector<std::string> texts;
    for (const EmbeddedFile& file : headers) {
      paths.emplace_back(file.path);
      texts.emplace_back(file.text);
    }
    nvrtcProgram program = nullptr;
    check(nvrtcCreateProgram(&program, text.c_str(), name.c_str(), static_cast<int>(paths.size()),
                             c_strings(texts).data(), c_strings(paths).data()));
    const std::unique_ptr<nvrtcProgram, decltype(nvrtcDestroyProgram)> owner(&program, nvrtcDestroyProgram);
    if (!kernel.empty()) check(nvrtcAddNameExpression(program, kernel.c_str()));

    const nvrtcResult result =
        nvrtcCompileProgram(program, static_cast<int>(options.size()), c_strings(options).data());
    Binary binary{.log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog)};
    std::erase(binary.log, '\0');
    if (result != NVRTC_SUCCESS)
      return {.log = binary.log.empty() ? nvrtcGetErrorString(result) : binary.log};
    binary.code =
        ptx ? fetch(program, nvrtcGetPTXSize, nvrtcGetPTX) : fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
    if (!kernel.empty()) {
      const char* symbol = nullptr;
      check(nvrtcGetLoweredName(program, kernel.c_str(), &symbol));
      binary.name_entry_point(symbol);
    }
    return binary;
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
  if (architecture.generation == 90 || (architecture.specific && !ptx && architecture.card > 90))
    target_ += 'a';

  options_ = {"--gpu-architecture=" + target_,
              fmt::format("-DDT_SM={}", architecture.generation),
              standard,
              "-default-device",
              line_numbers,
              only_given_headers};
  if (!ptx) options_.emplace_back("--ptxas-options=-v");
  options_.emplace_back("--no-cache");  // NVRTC's own cache would start the driver.
}

std::string Nvrtc::version() const { return api_->version_text; }

std::string Nvrtc::identity() const {
  std::string identity = fmt::format("NVRTC {} of {} bytes", version(), api_->file_size);
  for (const std::string& option : options_) identity += ' ' + option;
  return identity;
}

std::string Nvrtc::headers_identity() const {
  return source_hash(c_headers()) + stamp_of(cuda_header_folders(api_->library.path()));
}

Binary Nvrtc::compile(const KernelSpec& kernel, EmbeddedFiles sources) const {
  Binary binary =
      api_->compile(kernel.translation_unit(), kernel.name + ".cu", sources, options_, emits_ptx());
  if (binary.code.empty()) {
    throw unavailable("kernel {} does not compile for {} with NVRTC {}:\n{}", kernel.label(), target_,
                      version(), binary.log);
  }
  return binary;
}

Binary Nvrtc::compile(const Program& program) const {
  std::vector<std::string> options = options_;
  std::erase(options, only_given_headers);
  std::erase(options, line_numbers);
  for (const std::string& option : program.options) {
    if (option.starts_with("-std") || option.starts_with("--std")) std::erase(options, standard);
    options.push_back(option);
  }
  for (const auto& folder : cuda_header_folders(api_->library.path()))
    options.push_back("-I" + folder.string());
  // Quoted includes are first looked for beside it, and that must not be in the working folder.
  const std::string name = "nowhere.d/program.cu";
  std::vector headers(c_headers().begin(), c_headers().end());
  std::erase_if(headers,
                [&](const EmbeddedFile& file) { return program.headers.contains(std::string(file.path)); });
  for (const auto& [path, text] : program.headers) headers.push_back({path, text});
  Binary binary = api_->compile(program.text, name, headers, options, emits_ptx(), program.kernel);
  if (binary.code.empty()) throw Error(ErrorKind::bad_input, first_error(binary.log));
  return binary;
}

}  // namespace deltatune
