#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace deltatune {

struct ProgramResult {
  int exit_code = 0;  ///< 128 plus the signal, if one ended the program.
  std::string out, err;
};

/// A temporary folder, and a way to run the built programs with their home, cache and profiles inside it.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  /// XDG_DATA_HOME is path("data") and XDG_CACHE_HOME is path("cache").
  [[nodiscard]] std::string path(std::string_view name) const;

  /// Gives the file's path.
  std::string write(std::string_view name, std::string_view content);
  [[nodiscard]] std::string read(std::string_view name) const;

  /// `command` begins with a program in build/bin, such as "deltatune", or with an absolute path.
  /// `environment` holds NAME=VALUE. Several threads may run programs at once.
  ProgramResult run(std::vector<std::string> command, const std::vector<std::string>& environment = {});

 private:
  std::filesystem::path folder_;
};

}  // namespace deltatune
