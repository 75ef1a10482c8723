#include "runtime/api/inputs.hpp"

#include "runtime/model/model_files.hpp"
#include "runtime/profile/store.hpp"
#include "runtime/support/files.hpp"

namespace deltatune {

namespace fs = std::filesystem;

std::vector<fs::path> input_files(const std::string& model, const std::string& profile,
                                  const fs::path& bundle, const fs::path& draft_model) {
  using Paths = std::vector<fs::path>;
  Paths files = profile.empty() ? user_profile_files() : profile == "none" ? Paths() : Paths{profile};
  for (const fs::path& file : model_files(model)) files.push_back(file);
  if (!draft_model.empty()) files.push_back(draft_model);
  for (const fs::path& item : files_in(bundle)) {
    files.push_back(item);
    for (const fs::path& kernel : files_in(item)) files.push_back(kernel);
  }
  return files;
}

}  // namespace deltatune
