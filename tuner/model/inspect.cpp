// The `profile show` and `profile check` commands, for profiles of models.
#include <ostream>

#include "runtime/profile/store.hpp"
#include "runtime/profile/validity.hpp"
#include "runtime/support/files.hpp"
#include "tuner/model/check_report.hpp"
#include "tuner/model/commands.hpp"
#include "tuner/model/tables.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

std::vector<StoredProfile> profiles_meant(const std::string& file, std::ostream& results, const Warn& warn) {
  if (!file.empty()) return {read_profile(file)};
  std::vector<StoredProfile> profiles = user_profiles(warn);
  if (profiles.empty()) {
    results << printable(fmt::format("No profiles in {}; `tune` makes one.", data_folder().string())) << '\n';
  }
  for (const auto& [origin, profile] : shipped_profiles())
    profiles.push_back({origin + " (shipped)", profile});
  return profiles;
}

std::string dimensions_of(const ModelShape& shape) {
  const std::string experts =
      shape.experts == 0
          ? ""
          : fmt::format(", experts {}/{} of {}", shape.experts_per_token, shape.experts, shape.expert_width);
  return fmt::format("hidden {}, MLP {}{}, attention heads {}/{}, DeltaNet heads {}/{}", shape.hidden,
                     shape.mlp, experts, shape.query_heads, shape.kv_heads, shape.key_heads,
                     shape.value_heads);
}

CheckReport examine(const Profile& profile) {
  CheckReport findings;
  const auto target = target_of(profile.card);
  for (const ModelProfile& model : profile.models) {
    for (const auto& [key, entry] : model.entries) {
      const Validity validity = target ? validity_of(entry, {model.shape, *target, key})
                                       : Validity{Validity::State::stale, "its generation is unknown here"};
      const auto text =
          fmt::format("{} at hidden {}: {}", label_of(key), model.shape.hidden, validity.reason);
      if (validity.state == Validity::State::current) ++findings.current;
      if (validity.state == Validity::State::dated) findings.stale.push_back(text + ", but it is still used");
      if (validity.state == Validity::State::stale) findings.stale.push_back(text);
      if (validity.state == Validity::State::invalid) findings.invalid.push_back(text);
    }
  }
  for (const std::string& name : profile.unknown_operations) {
    findings.stale.push_back(fmt::format("{}: this release has no such operation", name));
  }
  return findings;
}

}  // namespace

void show_profiles(const std::string& file, std::ostream& results, const Warn& warn) {
  for (const auto& [origin, profile] : profiles_meant(file, results, warn)) {
    const auto& [driver, compiler, cublas] = profile.toolchain;
    results << printable(origin) << '\n'
            << printable(fmt::format("{}, driver {}, compiler {}, cuBLAS {}{}", label_of(profile.card),
                                     driver, compiler, cublas,
                                     profile.objective == Objective::energy ? ", tuned for energy" : ""))
            << '\n';
    list_faults(examine(profile), results);
    for (const ModelProfile& model : profile.models) {
      results << "\nModels with " << dimensions_of(model.shape) << "\n\n"
              << render_tables(model, profile.objective, RunnersUp::shown) << '\n';
    }
  }
}

void check_profiles(const std::string& file, std::ostream& results) {
  std::string errors;
  const auto note = [&](const std::string& text) { errors += (errors.empty() ? "" : "\n") + text; };
  for (const auto& [origin, profile] : profiles_meant(file, results, note)) {
    try {
      report_check(origin, examine(profile), results);
    } catch (const Error& error) {
      note(error.what());
    }
  }
  if (!errors.empty()) throw bad_input("{}", errors);
}

}  // namespace deltatune
