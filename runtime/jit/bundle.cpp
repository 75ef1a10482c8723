#include "runtime/jit/bundle.hpp"

#include "runtime/jit/architecture.hpp"
#include "runtime/jit/sources.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/hash.hpp"

namespace deltatune {
namespace {

constexpr const char* label_file = "deltatune-bundle.txt";

std::string label_of(EmbeddedFiles sources) {
  return fmt::format("deltatune {} with kernels {}", DELTATUNE_LIBRARY_VERSION, source_hash(sources));
}

}  // namespace

Bundle Bundle::open(const std::filesystem::path& folder, EmbeddedFiles sources) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(folder / label_file, ignored)) {
    throw bad_input("{} is not a bundle, as it has no {}; make one with `deltatune build`", folder.string(),
                    label_file);
  }
  std::string label = read_file(folder / label_file, 1024);
  std::erase_if(label, [](unsigned char letter) { return letter < ' ' || letter > '~'; });
  if (label != label_of(sources)) {
    throw bad_input(
        "the bundle {} belongs to another build (\"{}\", and this is \"{}\"); make it again with "
        "`deltatune build`",
        folder.string(), label, label_of(sources));
  }
  return {folder, sources};
}

Bundle Bundle::create(const std::filesystem::path& folder, EmbeddedFiles sources) {
  write_atomically(folder / label_file, label_of(sources) + '\n');
  return {folder, sources};
}

std::optional<Binary> Bundle::find(int generation, const KernelSpec& kernel) const {
  return read_binary(path_of(generation, kernel));
}

void Bundle::add(int generation, const KernelSpec& kernel, const Binary& binary) const {
  write_binary(path_of(generation, kernel), binary);
}

std::optional<Binary> Bundle::find(int sm, const Program& program) const {
  std::optional<Binary> binary = read_binary(path_of(sm, program));
  return binary || sm >= 90 ? binary : read_binary(path_of(generation_of(sm), program));
}

void Bundle::add(int sm, const Program& program, const Binary& binary) const {
  write_binary(path_of(sm, program), binary);
}

std::filesystem::path Bundle::path_of(int sm, const Program& program) const {
  return folder_ / fmt::format("sm_{}/Program-{}.cubin", sm, program.hash());
}

// With the source in the name, what an earlier build left in the folder is never taken for this one's.
std::filesystem::path Bundle::path_of(int generation, const KernelSpec& kernel) const {
  const std::string key = hash_of(kernel.translation_unit() + source_hash(sources_of(kernel, sources_)));
  return folder_ / fmt::format("sm_{}/{}-{}.cubin", generation, kernel.name, key);
}

}  // namespace deltatune
