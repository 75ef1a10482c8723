#pragma once

#include <string_view>

namespace deltatune::chat {

/// Qwen's three templates share one format, and differ in this.
struct Dialect {
  bool thinks_by_default = false;
  bool json_scalars = false;  ///< A call's arguments are `true` and `null`, not `True` and `None`.

  bool operator==(const Dialect&) const = default;
};

constexpr Dialect qwen35_nothink{.thinks_by_default = false, .json_scalars = false};
constexpr Dialect qwen35_think{.thinks_by_default = true, .json_scalars = false};
constexpr Dialect qwen36{.thinks_by_default = true, .json_scalars = true};

struct Recognition {
  Dialect dialect;
  std::string_view name;  ///< For messages.
  bool exact = false;     ///< Otherwise the dialect is the one that the template most resembles.
};

/// Of a template's Jinja source, which may be empty.
Recognition recognise_template(std::string_view source);

}  // namespace deltatune::chat
