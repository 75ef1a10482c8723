#include "tuner/compare/baselines.hpp"

#include <algorithm>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> json_files_under(const fs::path& folder) try {
  std::vector<fs::path> files;
  for (const fs::path& path : fs::recursive_directory_iterator(folder)) {
    if (has_extension(path, ".json") && !path.filename().string().starts_with('.')) files.push_back(path);
  }
  std::ranges::sort(files);
  return files;
} catch (const fs::filesystem_error& error) {
  throw bad_input("--baseline {}: {}; name a folder of results", folder.string(), error.code().message());
}

bool is_same_job(const Results& first, const Results& second) {
  return std::ranges::all_of(std::array{"gpu", "emulated", "model", "settings"},
                             [&](const char* key) { return first.agrees_with(second, key); });
}

}  // namespace

std::vector<Results> read_baselines(const fs::path& folder) {
  std::vector<Results> baselines;
  for (const fs::path& file : json_files_under(folder)) {
    try {
      baselines.push_back(read_results(file));
    } catch (const NotResults&) {
      continue;
    }
  }
  return baselines;
}

std::optional<Results> baseline_for(const Results& results, const std::vector<Results>& baselines) {
  std::optional<Results> found;
  for (const Results& baseline : baselines) {
    std::error_code a_pipe;
    if (!is_same_job(baseline, results) || fs::equivalent(baseline.file, results.file, a_pipe)) continue;
    if (found) {
      throw bad_input("{} and {} both have the card and model of {}; move one out of the folder", found->file,
                      baseline.file, results.file);
    }
    found = baseline;
  }
  return found;
}

}  // namespace deltatune
