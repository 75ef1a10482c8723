#pragma once

#include <string_view>

namespace deltatune {

/// The git commit of this build, with "-dirty" if files had changed, or "unknown" outside a checkout.
std::string_view build_commit();

}  // namespace deltatune
