#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace deltatune {

/// A library loaded at run time. It stays mapped for good, since CUDA's cannot be unloaded safely.
class SharedLibrary {
 public:
  /// A path, or a bare name for the system to look for. If that fails, `reason` says why.
  static std::optional<SharedLibrary> open(const std::filesystem::path& path, std::string* reason = nullptr);

  /// A missing function is an error.
  template <class Pointer>
  [[nodiscard]] Pointer function(const char* name) const {
    return reinterpret_cast<Pointer>(address_of(name));
  }

  /// The file itself, behind any links.
  [[nodiscard]] std::filesystem::path path() const;

 private:
  explicit SharedLibrary(void* handle);
  [[nodiscard]] void* address_of(const char* name) const;

  std::shared_ptr<void> handle_;
};

/// Where a toolkit library such as "nvrtc" may be, likeliest first, in versions up to CUDA `newest_major`.
std::vector<std::filesystem::path> toolkit_candidates(std::string_view name, int newest_major);

}  // namespace deltatune

#define DELTATUNE_SPELLING(name) #name

/// Declares a member that points to the function of the same name in the member `library`. CUDA's headers
/// rename functions to their current versions with macros, and so the type and the symbol both follow them.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define DELTATUNE_IMPORT(name) \
  decltype(&::name) name = library.function<decltype(&::name)>(DELTATUNE_SPELLING(name))
// NOLINTEND(bugprone-macro-parentheses)
