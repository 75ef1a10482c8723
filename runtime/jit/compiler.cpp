#include "runtime/jit/compiler.hpp"

#include <utility>

#include "runtime/support/hash.hpp"

namespace deltatune {

Compiler::Compiler(CompilerOptions options)
    : options_(std::move(options)), cache_(options_.cache, options_.cache_limit) {
  const Architecture& architecture = options_.architecture;
  if (!options_.bundle.empty()) {
    bundle_ = Bundle::open(options_.bundle, options_.sources);
    if (architecture.generation / 10 != architecture.card / 10) {
      throw bad_input(
          "a bundle holds machine code, and that of sm_{} cannot run on an sm_{} card; leave out the bundle "
          "{}",
          architecture.generation, architecture.card, options_.bundle.string());
    }
  }
  try {
    nvrtc_.emplace(architecture, options_.newest_cuda_major);
  } catch (const Error&) {
    if (!bundle_) throw;
  }
}

Binary Compiler::binary(const KernelSpec& kernel) {
  if (bundle_) {
    if (auto bundled = bundle_->find(options_.architecture.generation, kernel)) return *std::move(bundled);
    note_gap(kernel.label(), options_.architecture.generation, "the same --model and --profile");
  }
  const std::vector<EmbeddedFile> sources = sources_of(kernel, options_.sources);
  return cached_or_compiled(kernel.name, kernel.translation_unit() + source_hash(sources),
                            [&] { return nvrtc_->compile(kernel, sources); });
}

Binary Compiler::binary_of(const Program& program) {
  if (bundle_) {
    if (auto bundled = bundle_->find(options_.architecture.card, program)) return *std::move(bundled);
    note_gap(program.kernel, options_.architecture.card, "the kernel's --profile");
  }
  return cached_or_compiled("Program", program.hash() + toolchain_of(program),
                            [&] { return nvrtc_->compile(program); });
}

std::string Compiler::toolchain_of(const Program& program) {
  const Nvrtc& nvrtc = nvrtc_.value();
  if (program.text.find("include") == std::string::npos) return nvrtc.identity();
  std::call_once(stamping_, [&] { headers_identity_ = nvrtc.headers_identity(); });
  return nvrtc.identity() + headers_identity_;
}

void Compiler::note_gap(const std::string& kernel, int sm, const char* build_options) {
  const std::string folder = bundle_->folder();
  const std::string gap = fmt::format("the bundle {} has no intact {} for sm_{}", folder, kernel, sm);
  if (!nvrtc_) {
    throw bad_input(
        "{}, and there is no NVRTC to compile it; where there is one, run `deltatune build --arch sm_{} "
        "--out {}` with {}",
        gap, options_.architecture.generation, folder, build_options);
  }
  warn_once(warned_of_bundle_, gap + "; compiling what it lacks");
}

Binary Compiler::cached_or_compiled(const std::string& name, const std::string& input,
                                    const std::function<Binary()>& compile) {
  const Nvrtc& nvrtc = nvrtc_.value();
  const std::string entry =
      fmt::format("{}/{}-{}.{}", nvrtc.target(), name, hash_of(input + nvrtc.identity()),
                  nvrtc.emits_ptx() ? "ptx" : "cubin");
  if (auto cached = cache_.find(entry)) return *std::move(cached);

  Binary binary = compile();
  ++compiled_;
  try {
    cache_.add(entry, binary);
  } catch (const Error& error) {
    warn_once(warned_of_cache_,
              fmt::format("{}; kernels will be compiled at every start until XDG_CACHE_HOME "
                          "names a folder with room that can be written",
                          error.what()));
  }
  return binary;
}

void Compiler::warn_once(bool& warned, const std::string& message) {
  const std::lock_guard lock(warning_);
  if (!std::exchange(warned, true) && options_.warn) options_.warn(message);
}

}  // namespace deltatune
