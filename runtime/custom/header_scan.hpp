#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/jit/program.hpp"

namespace deltatune::custom {

/// Normalises text so that neither line endings nor a round trip through a profile change it.
std::string normalised(std::string text);
std::string read_code(const std::filesystem::path& file);

/// Copies every file that a kernel may include from the user's folders, under any condition. The compiler
/// gets these copies and not the folders, so it cannot read a file that the hash and the profile lack.
/// Each copy has a name without a path, and includes are rewritten to those names.
class HeaderScan {
 public:
  explicit HeaderScan(std::vector<std::filesystem::path> folders) : folders_(std::move(folders)) {}

  /// Copies what the text includes, and gives the text rewritten.
  std::string take(const std::string& text);

  /// The same for one file, as a pre-include names it. Gives its new name, or the old if it is not the
  /// user's.
  std::string take_file(const std::string& name);

  /// A macro from outside the text.
  void define(const std::string& name, const std::string& body) { macros_.emplace(name, body); }

  /// Whether taking this text could bring in more files.
  [[nodiscard]] bool depends_on(const std::string& text) const;

  [[nodiscard]] const Headers& headers() const { return headers_; }
  [[nodiscard]] std::vector<std::filesystem::path> files() const;

  /// A line for each file, with no path in it. Profiles hold hashes of this, so its form must stay.
  [[nodiscard]] const std::string& listing() const { return listing_; }

 private:
  using Path = std::filesystem::path;
  using Words = std::set<std::string>;

  /// An include whose file a macro names.
  struct Computed {
    std::string tokens;
    Path folder;
  };

  std::string rewrite(const std::string& text, const Path& folder);
  std::string rewrite_directive(std::string line, const Path& folder);
  std::string copy(const std::string& name, const Path& first_folder);
  void copy_candidates(const Computed& include);

  std::vector<Path> folders_;
  std::map<Path, std::string> names_;
  Headers headers_;
  std::string listing_;
  std::multimap<std::string, std::string> macros_;
  std::vector<Computed> computed_;
};

}  // namespace deltatune::custom
