#pragma once

#include "runtime/model/hub/hub.hpp"

namespace deltatune {

/// The file to open in the Hugging Face cache, whichever commit brought it. If any is missing, the error has
/// the command that fetches it.
std::filesystem::path find_in_hub_cache(const HubName& name);

}  // namespace deltatune
