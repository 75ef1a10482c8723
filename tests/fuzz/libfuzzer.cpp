#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/hash.hpp"
#include "tests/fuzz/parsers.hpp"

namespace {

const deltatune::Parser* chosen = nullptr;  // libFuzzer's hooks take no context.

}  // namespace

// libFuzzer leaves arguments that begin with two dashes alone. A new corpus starts with the parser's seeds.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) try {
  using namespace deltatune;
  if (*argc < 3 || !std::string_view((*argv)[1]).starts_with("--")) {
    throw bad_input("usage: fuzz --PARSER CORPUS_FOLDER|FILE [LIBFUZZER OPTION...]");
  }
  chosen = &parser_named((*argv)[1] + 2);
  if (const std::filesystem::path corpus = (*argv)[2]; !std::filesystem::is_regular_file(corpus)) {
    for (const std::string& seed : chosen->seeds()) write_atomically(corpus / hash_of(seed), seed);
  }
  return 0;
} catch (const deltatune::Error& error) {
  std::cerr << error.what() << '\n';
  std::exit(static_cast<int>(error.kind()));
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static_cast<void>(chosen->accepts({reinterpret_cast<const char*>(data), size}));
  return 0;
}
