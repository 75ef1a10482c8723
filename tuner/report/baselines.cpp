#include "tuner/report/baselines.hpp"

#include <set>

#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"

namespace deltatune {
namespace {

namespace fs = std::filesystem;

/// Follows links. `seen` keeps a file that has two names from counting twice, and a loop from going on.
void add_json_files(const fs::path& folder, std::set<fs::path>& seen, std::vector<fs::path>& files) {
  if (!seen.insert(fs::canonical(folder)).second) return;
  const std::set<fs::path> paths(fs::directory_iterator(folder), {});
  for (const fs::path& path : paths) {
    const bool is_hidden = path.filename().string().starts_with('.');
    if (is_hidden && !fs::exists(path)) continue;  // As an editor's lock is.
    const fs::path target = fs::canonical(path);   // A broken link may have led to baselines, so it throws.
    if (fs::is_directory(target)) {
      add_json_files(path, seen, files);
    } else if (has_extension(path, ".json") && !is_hidden && seen.insert(target).second) {
      files.push_back(path);
    }
  }
}

std::vector<fs::path> json_files_under(const fs::path& folder) try {
  std::set<fs::path> seen;
  std::vector<fs::path> files;
  add_json_files(folder, seen, files);
  return files;
} catch (const fs::filesystem_error& error) {
  throw bad_input("cannot look for baselines in {}: {}; --baseline and --history take a folder",
                  (error.path1().empty() ? folder : error.path1()).string(), error.code().message());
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
    if (!baseline.setup().is_same(results.setup()) || fs::equivalent(baseline.file, results.file, a_pipe))
      continue;
    if (found) {
      throw bad_input("{} and {} both have the card and model of {}; move one out of the folder", found->file,
                      baseline.file, results.file);
    }
    found = baseline;
  }
  return found;
}

}  // namespace deltatune
