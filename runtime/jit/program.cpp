#include "runtime/jit/program.hpp"

#include "runtime/support/hash.hpp"

namespace deltatune {

std::string Program::hash() const {
  std::string listing = hash_of(text) + kernel;
  for (const std::string& option : options) listing += '\n' + option;
  for (const auto& [name, content] : headers) listing += '\n' + hash_of(content) + name;
  return hash_of(listing);
}

}  // namespace deltatune
