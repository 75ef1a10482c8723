#pragma once

#include <iosfwd>
#include <optional>
#include <string>

#include "deltatune/deltatune.hpp"

namespace deltatune {

struct RunRequest {
  std::string model;
  LoadOptions load;
  std::optional<std::string> ids, ids_file, prompt, prompt_file;  ///< At most one.
  std::optional<std::string> load_state, save_state;
  int slice = 0;  ///< 0: the whole prompt at once.
  int generate = 0;
  Sampling sampling;
  bool logits = false;
  bool json = false;
};

/// The `run` command. Results go to `out`, and a line on what produced them to `notes`.
void run_model(const RunRequest& request, std::ostream& out, std::ostream& notes);

}  // namespace deltatune
