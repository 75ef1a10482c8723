#pragma once

#include <string>
#include <vector>

#include "runtime/custom/instance.hpp"
#include "runtime/jit/program.hpp"

namespace deltatune::custom {

/// All that goes into a kernel's code but its knobs.
struct Source {
  std::string kernel;
  std::string file;  ///< For the compiler's messages.
  std::string text;
  std::vector<std::string> options;  ///< With absolute folders to include from.
  std::string hash;                  ///< Of the text, what it includes and the options. No path plays a part.
};

Source read_source(const Kernel& kernel);

/// By what its includes hold now.
std::string hash_of(const Source& source);

/// The program also has the variable that a Signature is read from.
Program program_of(const Source& source, const std::string& preamble);

void to_json(Json& json, const Source& source);
void from_json(const Json& json, Source& source);

}  // namespace deltatune::custom
