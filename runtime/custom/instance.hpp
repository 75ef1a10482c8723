#pragma once

#include <string>

#include "deltatune/kernel.hpp"
#include "runtime/custom/source.hpp"
#include "runtime/support/json.hpp"

namespace deltatune::custom {

/// A kernel at one setting of its knobs, with nothing left that needs the user's functions.
struct Instance {
  Config config;
  std::string preamble;
  Launch launch;    ///< At the kernel's size. It keeps its formulas.
  Headers headers;  ///< Those that only these knobs bring in.
};

Instance instance_of(const Kernel& kernel, const Source& source, const Config& config);

/// The program also has the variable that a Signature is read from.
Program program_of(const Source& source, const Instance& instance);

/// Whether they compile alike, whatever the order of their knobs and the size of their grids.
bool same_code(const Instance& first, const Instance& second);

/// The same for equal configs, whatever the order of their knobs.
std::string key_of(Config config);

/// As a macro spells it.
std::string text_of(const Value& value);

/// Such as "scale/4096x512".
std::string label_of(const std::string& kernel, const std::vector<std::int64_t>& size);
inline std::string label_of(const Kernel& kernel) { return label_of(kernel.name, kernel.size); }

Value value_in(const Json& json);
void from_json(const Json& json, Launch& launch);
void to_json(Json& json, const Config& config);
void from_json(const Json& json, Config& config);
void to_json(Json& json, const Instance& instance);
void from_json(const Json& json, Instance& instance);

/// On one line, or indented. Bytes that are not UTF-8, as in an old file's comments, become U+FFFD.
std::string dump(const Json& json, int indent = -1);

}  // namespace deltatune::custom
