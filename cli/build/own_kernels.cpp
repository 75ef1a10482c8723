#include "cli/build/own_kernels.hpp"

#include <algorithm>
#include <map>

#include "runtime/custom/function.hpp"
#include "runtime/custom/winners.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/parallel.hpp"

namespace deltatune::custom {
namespace {

/// One instance for one SM.
struct BuildItem {
  int sm = 0;
  const Source* source = nullptr;
  const Instance* instance = nullptr;
  Program program;
  Binary binary;
  std::string problem;

  [[nodiscard]] std::string label() const { return source->kernel + ' ' + instance->config.describe(); }
};

KernelProfile usable_profile(const std::filesystem::path& file, const Warn& warn) {
  KernelProfile profile = read_winners(file);
  std::erase_if(profile.records, [&](const Record& record) {
    const bool is_stale = record.lost_headers || profile.is_refuted(record, record.winner.instance.config);
    if (is_stale)
      warn(fmt::format("leaving out {}, which is stale; tune it again",
                       label_of(record.source.kernel, record.size)));
    return is_stale;
  });
  if (profile.records.empty())
    throw bad_input("{} has no winner to build; tune the kernel first", file.string());
  return profile;
}

/// Code for sm_100a or sm_120a runs on no other SM, so the other chips of those generations get their own.
std::vector<int> chips_of(int generation) {
  if (generation == 100) return {100, 103};
  if (generation == 120) return {120, 121};
  return {generation};
}

std::vector<BuildItem> items_to_build(const KernelProfile& profile, const std::set<int>& generations) {
  std::vector<BuildItem> items;
  std::set<std::pair<int, std::string>> seen;
  const auto add = [&](int sm, const Record& record, const Timed& timed) {
    Program program = program_of(record.source, timed.instance);
    if (seen.emplace(sm, program.hash()).second)
      items.push_back({sm, &record.source, &timed.instance, std::move(program)});
  };
  for (const int generation : generations) {
    for (const Record& record : profile.records) {
      if (generation_of(record.sm) == generation) add(record.sm, record, record.winner);
      if (!record.by_default || profile.is_known_wrong(record.source, record.by_default->instance.config))
        continue;
      for (const int sm : chips_of(generation)) add(sm, record, *record.by_default);
    }
  }
  return items;
}

void compile_items(std::vector<BuildItem>& items, const Warn& warn) {
  std::map<int, Compiler> compilers;
  for (const BuildItem& item : items)
    compilers.try_emplace(item.sm, options_for_card(item.sm, any_cuda_major, warn));
  parallel_for(items.size(), [&](std::size_t i) {
    BuildItem& item = items[i];
    try {
      item.binary = compilers.at(item.sm).binary_of(item.program);
      item.problem = obstacle_to(item.instance->launch, item.binary, item.sm).value_or("");
    } catch (const Error& error) {
      item.problem = error.what();
    }
  });
}

/// Empty if the generation has something to run for the kernel.
std::string gap_in(const std::vector<BuildItem>& items, const Source& source, int generation) {
  std::string gap = "it has no winner there, and its default was rejected";
  for (const BuildItem& item : items) {
    if (generation_of(item.sm) != generation || item.source->kernel != source.kernel) continue;
    if (item.problem.empty()) return "";
    gap = item.problem;
  }
  return gap;
}

}  // namespace

std::vector<BuiltKernel> bundle_kernels(const KernelBundleRequest& request, const Warn& warn) {
  const std::filesystem::path copy = Bundle::profile_in(request.out);
  const KernelProfile profile = usable_profile(request.profile, warn);
  check_outputs({copy}, {request.profile});
  Findings findings{profile.records, profile.wrong, read_winners(copy).wrong};
  std::erase_if(findings.right, [&](const WrongList& list) {
    return std::ranges::none_of(profile.records,
                                [&](const Record& each) { return list.is_about(each.source); });
  });

  std::vector<BuildItem> items = items_to_build(profile, request.generations);
  compile_items(items, warn);
  for (const int generation : request.generations) {
    for (const Record& record : profile.records) {
      const std::string gap = gap_in(items, record.source, generation);
      if (gap.empty()) continue;
      const std::string message =
          fmt::format("kernel {} cannot run on sm_{}: {}", record.source.kernel, generation, gap);
      if (!request.may_skip) throw Error(ErrorKind::bad_input, message);
      warn(message);
    }
  }
  std::erase_if(items, [](const BuildItem& item) { return !item.problem.empty(); });
  if (items.empty()) throw bad_input("no kernel of {} can run on any generation", request.profile.string());

  const Bundle bundle = Bundle::create(request.out, kernel_files());
  std::vector<BuiltKernel> built;
  for (const BuildItem& item : items) {
    bundle.add(item.sm, item.program, item.binary);
    built.push_back({item.sm, item.label(), item.binary.registers(),
                     item.binary.static_shared_bytes() + item.instance->launch.shared_bytes,
                     item.binary.spill_bytes()});
  }
  save_findings(copy, findings);
  return built;
}

}  // namespace deltatune::custom
