#pragma once

#include <memory>
#include <string>
#include <vector>

#include "deltatune/kernel.hpp"
#include "runtime/custom/header_scan.hpp"
#include "runtime/support/json.hpp"

namespace deltatune::custom {

constexpr std::string_view pre_include = "--pre-include=";

/// All that goes into a kernel's code but its knobs. It names no folder, and needs no file.
struct Source {
  std::string kernel;
  std::string file;  ///< For the compiler's messages.
  std::string text;
  std::vector<std::string> options;
  std::string hash;  ///< Of the text, what it includes and the options.
  Headers headers;
  std::shared_ptr<const HeaderScan>
      scan;  ///< Where it was read from the disk, for the knobs to include more.

  /// In the text or in a header.
  [[nodiscard]] bool mentions(std::string_view word) const;
};

Source read_source(const Kernel& kernel);

/// Reads the headers of a source whose options still name its folders, and works out its hash.
Source with_headers(Source source);

/// The headers are left out, as many records can share them.
void to_json(Json& json, const Source& source);
void from_json(const Json& json, Source& source);

}  // namespace deltatune::custom
