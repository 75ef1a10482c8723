#include "cli/build/build.hpp"

#include <strings.h>

#include <algorithm>
#include <map>
#include <ostream>
#include <set>
#include <sstream>

#include "cli/build/own_kernels.hpp"
#include "runtime/engine/engine.hpp"
#include "runtime/jit/compiler.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/profile/lookup.hpp"
#include "runtime/profile/store.hpp"
#include "runtime/profile/validity.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/parallel.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

using KernelsByGeneration = std::map<int, std::set<KernelSpec>>;

std::set<int> named_generations(std::string list) {
  std::replace(list.begin(), list.end(), ',', ' ');
  std::istringstream words(list);
  std::set<int> generations;
  for (std::string word; words >> word;) generations.insert(parse_generation(word));
  if (generations.empty()) throw bad_input("--arch is empty; give a list such as sm_61,sm_86, or all");
  return generations;
}

std::set<int> covered_generations(const Warn& warn) {
  std::set<int> covered;
  std::string skipped;
  std::string reason;
  for (const int generation : known_generations) {
    try {
      const Nvrtc nvrtc({generation});
      covered.insert(generation);
    } catch (const Error& error) {
      skipped += fmt::format("{}sm_{}", skipped.empty() ? "" : ", ", generation);
      if (reason.empty()) reason = error.what();
    }
  }
  if (covered.empty()) throw Error(ErrorKind::unavailable, reason);
  if (!skipped.empty()) warn(fmt::format("skipping {} ({})", skipped, reason));
  return covered;
}

KernelsByGeneration kernels_to_build(const BuildRequest& request, const std::set<int>& generations,
                                     const Warn& warn) {
  // A plan with the block launches all that one without it does.
  const ModelShape plain = read_shape(request.model);
  const ModelShape shape = request.draft_model.empty()
                               ? with_any_mtp_block(plain, request.model)
                               : with_mtp_block(plain, request.model, request.draft_model);
  KernelsByGeneration kernels;
  const auto add = [&](const Target& target, const TunedChoices& choices) {
    // On a small card or a MIG slice, the persistent decode kernel is replaced by separate kernels.
    Target small = target;
    small.multiprocessors = 1;
    for (const Target& card : {target, small}) {
      for (KernelSpec& kernel : kernels_needed(Plan(shape, card, choices, request.settings)))
        kernels[target.sm].insert(std::move(kernel));
    }
  };
  // Whatever lookup would choose on the card that a profile was measured on.
  const auto add_card = [&](const Card& card) {
    const std::optional<Target> target = target_of(card);
    if (!target || card.emulated || !generations.contains(target->sm)) return false;
    add(*target, find_profile(request.profile, {card.name, card.sm, *target}, shape, warn).choices);
    return true;
  };

  for (const int generation : generations) {
    add(target_for(generation), {});
    if (!request.profile.empty()) continue;
    for (const TunedChoices& choices : shipped_choices(target_for(generation), shape))
      add(target_for(generation), choices);
  }
  if (request.profile.empty()) {
    for (const StoredProfile& stored : user_profiles(warn)) add_card(stored.profile.card);
  } else if (request.profile != "none") {
    const Card card = read_profile(request.profile).profile.card;
    if (!add_card(card)) {
      throw bad_input(
          "{} was measured on {}, so it applies to none of the generations being built; change --arch or "
          "--profile",
          request.profile, label_of(card));
    }
  }
  return kernels;
}

std::vector<BuiltKernel> compile_all(const KernelsByGeneration& kernels, const std::filesystem::path& folder,
                                     std::ostream& progress, const Warn& warn) {
  // A missing compiler shows before anything is written.
  std::map<int, Compiler> compilers;
  for (const auto& entry : kernels) {
    compilers.try_emplace(entry.first, CompilerOptions{.architecture = {entry.first}, .warn = warn});
  }
  const Bundle bundle = Bundle::create(folder, kernel_files());
  std::vector<BuiltKernel> built;
  for (const auto& [generation, specs] : kernels) {
    Compiler& compiler = compilers.at(generation);
    progress << fmt::format("sm_{}: {} kernels, with NVRTC {}\n", generation, specs.size(),
                            compiler.version());
    const std::size_t first = built.size();
    const std::vector listed(specs.begin(), specs.end());
    built.resize(first + listed.size());
    parallel_for(listed.size(), [&, sm = generation](std::size_t i) {
      const KernelSpec& kernel = listed[i];
      const Binary binary = compiler.binary(kernel);
      bundle.add(sm, kernel, binary);
      built[first + i] = {sm, kernel.label(), binary.registers(), kernel.shared_bytes, binary.spill_bytes()};
    });
  }
  return built;
}

std::string resources_as_json(const std::vector<BuiltKernel>& built) {
  Json rows = Json::array();
  for (const BuiltKernel& row : built) {
    rows.push_back({{"arch", fmt::format("sm_{}", row.sm)},
                    {"kernel", row.label},
                    {"registers", row.registers},
                    {"shared_bytes", row.shared_bytes},
                    {"spill_bytes", row.spill_bytes}});
  }
  return rows.dump(2) + '\n';
}

std::string resources_as_table(const std::vector<BuiltKernel>& built) {
  Table table{{{"arch"},
               {"kernel"},
               {"registers", Align::right},
               {"shared bytes", Align::right},
               {"spill bytes", Align::right}}};
  for (const BuiltKernel& row : built) {
    table.rows.push_back({fmt::format("sm_{}", row.sm), row.label, std::to_string(row.registers),
                          std::to_string(row.shared_bytes), std::to_string(row.spill_bytes)});
  }
  return render_table(table);
}

}  // namespace

void build_bundle(const BuildRequest& request, std::ostream& out, std::ostream& progress, const Warn& warn) {
  if (request.out.empty()) throw bad_input("--out is empty; name a folder for the bundle");
  require_only_precision(request.settings);
  // Each generation's compiler, and each profile's lookup, would say the same again.
  std::set<std::string> said;
  const Warn warn_once = [&](const std::string& message) {
    if (said.insert(message).second) warn(message);
  };
  const bool all = strcasecmp(request.architectures.c_str(), "all") == 0;
  const std::set<int> generations =
      all ? covered_generations(warn) : named_generations(request.architectures);
  const std::filesystem::path profile = request.kernel.empty() ? std::filesystem::path(request.profile)
                                                               : user_kernel_profile_path(request.kernel);
  const bool of_own_kernels = !request.kernel.empty() || kind_of_profile(profile) == ProfileKind::kernels;
  const auto built =
      of_own_kernels
          ? custom::bundle_kernels({profile, request.out, generations, all}, warn_once)
          : compile_all(kernels_to_build(request, generations, warn_once), request.out, progress, warn_once);
  out << (request.json ? resources_as_json(built) : resources_as_table(built));
}

}  // namespace deltatune
