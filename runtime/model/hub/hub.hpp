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

  /// Then it is as likely a mistyped path, for which nothing is downloaded.
  [[nodiscard]] bool is_below_local_folder() const;

  std::string repository;
  std::string tag;  ///< The file's name, or a piece of it such as Q4_K_M. It may be empty.
};

/// The models that the tag may mean, each by its first part. A whole name wins over a piece of one.
std::set<std::string> gguf_models(const std::set<std::string>& listing, const std::string& tag);

/// Whether the name stands for safetensors among these files.
bool is_checkpoint(const HubName& name, const std::set<std::string>& listing);

/// Those of a repository's files that the model is read from, starting with the one to open. A checkpoint's
/// config and index lead to further files, so ask again once these are in `snapshot`, until no more come.
std::vector<std::string> hub_files(const HubName& name, const std::set<std::string>& listing,
                                   const std::filesystem::path& snapshot);

}  // namespace deltatune
