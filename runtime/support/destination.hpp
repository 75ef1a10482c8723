#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace deltatune {

/// Who may read a file that is new. One that is replaced keeps its mode.
enum class Readers { by_umask, owner };

/// A resolved output path: a file, which is replaced whole, or a stream, which is appended to.
class Destination {
 public:
  /// Refuses a folder, and whatever this user may not write to.
  explicit Destination(std::filesystem::path name);

  /// A pipe, a terminal or the like, or a file that this process was handed open, as /dev/stdout is.
  [[nodiscard]] bool is_stream() const { return descriptor_ || is_special_; }

  /// Fails as `write` would for want of a place, and leaves nothing behind.
  void try_out() const;

  void write(std::span<const std::string_view> pieces, Readers readers = Readers::by_umask) const;

 private:
  void inspect();

  std::filesystem::path name_, target_;
  std::optional<int> descriptor_;
  bool is_special_ = false;
};

/// For a command to call before its work. Refuses an output that cannot be written, or that would replace
/// an input or another output. Empty names are passed over, and an input need not exist yet.
void check_outputs(const std::vector<std::filesystem::path>& outputs,
                   const std::vector<std::filesystem::path>& inputs = {});

}  // namespace deltatune
