#pragma once

#include <map>
#include <string>
#include <vector>

namespace deltatune {

/// Header text by include name.
using Headers = std::map<std::string, std::string>;

/// A translation unit that is not the library's own. The compiler sees these headers and CUDA's, and no
/// other folder.
struct Program {
  std::string text;
  std::string kernel;  ///< As C++ spells it, such as "ops::scale<float>".
  std::vector<std::string> options;
  Headers headers;

  /// Of all the above.
  [[nodiscard]] std::string hash() const;
};

}  // namespace deltatune
