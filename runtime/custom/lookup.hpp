#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/custom/geometry.hpp"
#include "runtime/custom/winners.hpp"

namespace deltatune::custom {

/// An instance that a launch may take, and the sizes that it may take it for.
struct Choice {
  Instance instance;
  Geometry geometry;
  std::string match;       ///< As LoadedKernel::match.
  Size size;               ///< That it was tuned or made for.
  std::vector<bool> free;  ///< Which of these may differ in a launch.

  /// Found wrong at some other size or SM, so that it is trusted only where it passed.
  bool suspect = false;

  [[nodiscard]] bool serves(SizeView wanted) const;
};

/// The choice to launch: the winner whose size is nearest by ratio, else a default. Null if none may run at
/// this size.
const Choice* choose(const std::vector<Choice>& choices, SizeView size, SizeView loaded);

/// Finds the configs that a kernel can launch with, from its description and a profile. The kernel must
/// outlive it.
class Lookup {
 public:
  Lookup(const Kernel& kernel, const LoadOptions& options);

  [[nodiscard]] const Source& source() const { return source_; }

  /// The kernel's, or else the one that was tuned last.
  [[nodiscard]] const Size& size() const { return size_; }
  [[nodiscard]] const std::vector<std::string>& size_names() const { return size_names_; }
  [[nodiscard]] SizeReader size_reader() const;

  /// Every choice that a launch on this card may use. It is bad input if none serves the lookup's own size.
  [[nodiscard]] std::vector<Choice> for_card(const std::string& name, int sm) const;

  /// None if it is known to be wrong.
  [[nodiscard]] std::optional<Choice> default_choice() const;

  /// Those that still apply, the latest first.
  [[nodiscard]] const std::vector<Record>& records() const { return profile_.records; }
  [[nodiscard]] Choice winner_of(const Record& record) const;

 private:
  void settle_sizes();
  void settle_source();
  [[nodiscard]] bool applies(const Record& record) const;
  [[nodiscard]] Choice choice_of(const Record& record, const Instance& instance, const char* match) const;

  const Kernel& kernel_;
  KernelProfile profile_;
  Source source_;
  Size size_;
  std::vector<std::string> size_names_;
};

}  // namespace deltatune::custom
