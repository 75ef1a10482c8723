#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace deltatune {

/// A model on the Hugging Face hub: OWNER/REPO, or OWNER/REPO:TAG for one of its GGUF files.
struct HubName {
  /// None unless it has that form, and no file or folder has that name.
  static std::optional<HubName> parse(const std::string& model);

  std::string repository;
  std::string tag;  ///< A piece of the file's name, such as Q4_K_M. It may be empty.
};

/// Those of a repository's files that the model is read from, starting with the one to open. A checkpoint's
/// config and index lead to further files, so ask again once these are in `snapshot`, until no more come.
std::vector<std::string> hub_files(const HubName& name, const std::set<std::string>& listing,
                                   const std::filesystem::path& snapshot);

/// The file to open in the Hugging Face cache. If any is missing, the error has the command that fetches it.
std::filesystem::path find_in_hub_cache(const HubName& name);

}  // namespace deltatune
