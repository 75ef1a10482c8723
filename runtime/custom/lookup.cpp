#include "runtime/custom/lookup.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/custom/combinations.hpp"
#include "runtime/jit/bundle.hpp"
#include "runtime/jit/sources.hpp"
#include "runtime/profile/store.hpp"
#include "runtime/support/files.hpp"

namespace deltatune::custom {
namespace {

std::int64_t size_at(SizeView size, std::size_t index) { return index < size.size() ? size[index] : 1; }

double distance_between(SizeView first, SizeView second) {
  double distance = 0;
  for (std::size_t i = 0; i < std::max(first.size(), second.size()); ++i) {
    const auto positive = [i](SizeView size) { return std::max(static_cast<double>(size_at(size, i)), 1.0); };
    distance += std::abs(std::log(positive(first) / positive(second)));
  }
  return distance;
}

/// A fault in the user's own profile is only warned of.
KernelProfile profile_for(const Kernel& kernel, const LoadOptions& options) {
  std::error_code absent;
  if (!options.profile.empty() && options.profile != "none") {
    if (!std::filesystem::exists(options.profile, absent))
      throw bad_input("there is no profile {}", options.profile);
    return read_winners(options.profile);
  }
  KernelProfile profile;
  if (!options.bundle.empty()) {
    profile = read_winners(Bundle::profile_in(Bundle::open(options.bundle, kernel_files()).folder()));
  } else if (!data_folder().empty()) {
    try {
      profile = read_winners(user_kernel_profile_path(kernel.name));
    } catch (const Error& error) {
      if (options.on_warning && options.profile.empty()) options.on_warning(error.what());
    }
  }
  if (options.profile == "none") profile.records.clear();
  return profile;
}

/// With no metric asked for, the winners by time come first, and else those of the latest metric.
void keep_objective(std::vector<Record>& records, const Kernel& kernel, const LoadOptions& options) {
  std::erase_if(records, [&](const Record& record) {
    return record.source.kernel != kernel.name || record.objective != options.objective;
  });
  std::string metric = options.metric;
  if (metric.empty() && !records.empty() && std::ranges::count(records, "", &Record::metric) == 0)
    metric = records.front().metric;
  std::erase_if(records, [&](const Record& record) { return record.metric != metric; });
}

/// Or else the latest of all.
const Record& latest_at(const Size& size, const std::vector<Record>& records) {
  const auto here =
      std::ranges::find_if(records, [&](const Record& each) { return same_size(each.size, size); });
  return here == records.end() ? records.front() : *here;
}

/// Puts the record's sizes in the order of `names`. False if it has other names.
bool reorder(Record& record, const std::vector<std::string>& names) {
  if (!std::ranges::is_permutation(record.size_names, names)) return false;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::size_t from = std::ranges::find(record.size_names, names[i]) - record.size_names.begin();
    std::swap(record.size_names[i], record.size_names[from]);
    std::swap(record.size[i], record.size[from]);
    if (auto& seen = record.size_arguments) std::swap(seen->sources[i], seen->sources[from]);
  }
  return true;
}

}  // namespace

bool Choice::serves(SizeView wanted) const {
  for (std::size_t i = 0; i < std::max(size.size(), wanted.size()); ++i) {
    if (size_at(wanted, i) != size_at(size, i) && (suspect || i >= free.size() || !free[i])) return false;
  }
  return geometry.allows(wanted);
}

const Choice* choose(const std::vector<Choice>& choices, SizeView size, SizeView loaded) {
  const Choice* best = nullptr;
  const auto rank = [&](const Choice& each) {
    return std::pair(each.match == "default", distance_between(each.size, size));
  };
  for (const Choice& choice : choices) {
    if (choice.serves(size) && (best == nullptr || rank(choice) < rank(*best))) best = &choice;
  }
  if (best != nullptr || loaded.empty() || !std::ranges::equal(size, loaded, std::less_equal())) return best;

  // A grid with no formula still covers a smaller problem than the one it was loaded for.
  const auto covering = std::ranges::find_if(choices, [&](const Choice& each) {
    return !each.geometry.follows_size() && !each.suspect && each.serves(loaded) &&
           each.geometry.allows(size);
  });
  return covering == choices.end() ? nullptr : &*covering;
}

Lookup::Lookup(const Kernel& kernel, const LoadOptions& options)
    : kernel_(kernel),
      profile_(profile_for(kernel, options)),
      size_(kernel.size),
      size_names_(kernel.size_names) {
  check_size_names(kernel);
  std::vector<Record>& records = profile_.records;
  std::ranges::reverse(records);
  keep_objective(records, kernel, options);
  settle_sizes();
  settle_source();

  const auto is_here = [&](const Record& record) { return same_size(record.size, size_); };
  const bool was_tuned = std::ranges::any_of(records, is_here);
  const bool was_refuted = std::ranges::any_of(records, [&](const Record& record) {
    return is_here(record) && profile_.is_refuted(record, record.winner.instance.config);
  });
  std::erase_if(records, [&](const Record& record) { return !applies(record); });
  if (std::ranges::any_of(records, [&](const Record& record) { return winner_of(record).serves(size_); }))
    return;

  const std::string reason = fmt::format("kernel {} {}", label_of(kernel.name, size_),
                                         was_refuted ? "has a winner that was later found wrong"
                                         : was_tuned ? "has changed since it was tuned"
                                                     : "has not been tuned at this size");
  const bool is_described = !source_.text.empty() && kernel.launch;
  if (!is_described && !default_choice())
    throw bad_input("{}; tune it, or describe it in full to get its default", reason);
  if (was_tuned && options.on_warning) options.on_warning(reason + "; using its default");
}

void Lookup::settle_sizes() {
  std::vector<Record>& records = profile_.records;
  if (records.empty()) return;
  if (size_names_.empty() && !kernel_.launch) {
    const Record& model = latest_at(size_, records);
    if (size_.empty()) size_ = model.size;
    if (size_.size() == model.size.size()) size_names_ = model.size_names;
  }
  std::vector<Record> alike;
  for (Record& record : records) {
    if (reorder(record, size_names_)) alike.push_back(std::move(record));
  }
  records = std::move(alike);
}

/// Without one of its own, the kernel has the source that was last tuned at its size, or else at any.
void Lookup::settle_source() {
  const std::vector<Record>& records = profile_.records;
  if (!kernel_.file.empty() || !kernel_.source.empty()) {
    source_ = read_source(kernel_);
  } else if (!records.empty()) {
    const Record& latest = latest_at(size_, records);
    if (!latest.lost_headers) source_ = latest.source;
  }
}

bool Lookup::applies(const Record& record) const {
  const Instance& winner = record.winner.instance;
  if (record.source.hash != source_.hash || profile_.is_refuted(record, winner.config)) return false;
  if (!kernel_.launch) return true;
  const std::optional<Config> config = Combinations(kernel_).admit(winner.config);
  return config && (!source_.scan || same_code(winner, instance_of(kernel_, source_, *config)));
}

SizeReader Lookup::size_reader() const {
  std::optional<SizeArguments> seen;
  for (const Record& record : records()) {
    const bool is_here = same_size(record.size, size_);
    if (!record.size_arguments || !(is_here || winner_of(record).serves(size_))) continue;
    if (!seen) seen = SizeArguments{record.size_arguments->sources};
    if (is_here) seen->pinned = record.size_arguments->pinned;
    // Arguments that were equal at one size may have differed at another.
    for (std::size_t i = 0; i < std::min(seen->sources.size(), record.size.size()); ++i) {
      std::vector<std::size_t> common;
      std::ranges::set_intersection(seen->sources[i], record.size_arguments->sources[i],
                                    std::back_inserter(common));
      if (seen->sources[i].empty()) common = record.size_arguments->sources[i];
      if (!common.empty()) seen->sources[i] = common;
    }
  }
  return {source_, size_, size_names_, seen};
}

/// A size that has neither a name nor an argument may be built into the source, so it cannot differ.
Choice Lookup::choice_of(const Record& record, const Instance& instance, const char* match) const {
  Choice choice{instance, Geometry(instance.launch, size_names_, instance.config), match, record.size};
  for (std::size_t i = 0; i < record.size.size(); ++i) {
    const bool has_argument = record.size_arguments && !record.size_arguments->sources[i].empty();
    choice.free.push_back(choice.geometry.follows_size() && (has_argument || !size_names_.empty()));
  }
  choice.suspect = profile_.is_known_wrong(source_, instance.config);
  return choice;
}

Choice Lookup::winner_of(const Record& record) const {
  const Instance& stored = record.winner.instance;
  if (!kernel_.launch) return choice_of(record, stored, "exact");
  const Instance described =
      instance_of(kernel_, source_, Combinations(kernel_).admit(stored.config).value());
  const bool fits = same_size(record.size, size_) || !described.launch.grid_formulas.empty();
  return choice_of(record, fits ? described : stored, "exact");
}

std::optional<Choice> Lookup::default_choice() const {
  if (kernel_.launch) {
    const Instance instance = instance_of(kernel_, source_, Combinations(kernel_).default_config());
    const Geometry geometry(instance.launch, size_names_, instance.config);
    // Version 1 has no list of wrong candidates, but its records lack a default that was rejected.
    const auto rejected_it = [](const Record& record) {
      return !record.size_arguments && !record.by_default;
    };
    if (!profile_.is_known_wrong(source_, instance.config) && std::ranges::none_of(records(), rejected_it))
      return Choice{instance, geometry, "default", size_, std::vector(size_.size(), geometry.follows_size())};
  }
  std::vector<Choice> stored;
  for (const Record& record : records()) {
    if (!record.by_default || profile_.is_known_wrong(source_, record.by_default->instance.config)) continue;
    stored.push_back(choice_of(record, record.by_default->instance, "default"));
  }
  const Choice* nearest = choose(stored, size_, {});
  return nearest == nullptr ? std::nullopt : std::optional(*nearest);
}

std::vector<Choice> Lookup::for_card(const std::string& name, int sm) const {
  std::vector<Choice> choices;
  for (const bool own : {true, false}) {
    for (const Record& record : records()) {
      if (own ? record.card != name : record.sm != sm) continue;
      const auto has_its_size = [&](const Choice& each) { return same_size(each.size, record.size); };
      if (std::ranges::any_of(choices, has_its_size)) continue;
      choices.push_back(winner_of(record));
      if (!own) choices.back().match = "same-sm";
    }
  }
  const auto serves_any_size = [](const Choice& each) {
    return !each.suspect && each.instance.launch.conditions.empty() &&
           std::ranges::count(each.free, false) == 0;
  };
  const bool follows_size = std::ranges::any_of(choices, &Geometry::follows_size, &Choice::geometry);
  if (choose(choices, size_, {}) == nullptr ||
      (follows_size && std::ranges::none_of(choices, serves_any_size))) {
    if (auto fallback = default_choice()) choices.push_back(*std::move(fallback));
  }
  if (choose(choices, size_, {}) == nullptr) {
    throw bad_input("kernel {} has not been tuned on {}, and its default was rejected; tune it",
                    label_of(kernel_.name, size_), name);
  }
  return choices;
}

}  // namespace deltatune::custom
