#pragma once

#include <string>
#include <string_view>

namespace deltatune {

std::string duration_text(double seconds);  ///< "7.29 ms"
std::string quantity_text(double value);    ///< "281k"

/// For an element's content or a quoted attribute.
std::string escape_html(std::string_view text);

}  // namespace deltatune
