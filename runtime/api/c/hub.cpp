#include "runtime/model/hub/hub.hpp"

#include "runtime/api/c/bridge.hpp"

using namespace deltatune;
using namespace deltatune::c;

deltatune_error* deltatune_hub_repository(const char* model, char* text, size_t room, size_t* needed) {
  return guarded([&] {
    const auto name = HubName::parse(required(model, "model"));
    offer((name && !name->is_below_local_folder() ? name->repository : "") + '\0', text, "text", room,
          needed);
  });
}

deltatune_error* deltatune_hub_files(const char* model, const char* const* listing, const char* snapshot,
                                     char* text, size_t room, size_t* needed) {
  return guarded([&] {
    const auto name = HubName::parse(required(model, "model"));
    if (!name) throw bad_input("'{}' is no name on the hub", model);
    const std::vector<std::string> all = strings_in(required(listing, "listing"));
    std::string lines;
    for (const std::string& file : hub_files(*name, {all.begin(), all.end()}, required(snapshot, "snapshot")))
      lines += file + '\n';
    offer(lines + '\0', text, "text", room, needed);
  });
}
