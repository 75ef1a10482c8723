#pragma once

#include <string>
#include <vector>

namespace deltatune {

/// A translation unit that is not the library's own. It may include CUDA's headers, and files on disk.
struct Program {
  std::string text;
  std::string kernel;  ///< As C++ spells it, such as "ops::scale<float>".
  std::vector<std::string> options;
  std::string includes_hash;  ///< Changes with any file that it includes, CUDA's apart.
};

}  // namespace deltatune
