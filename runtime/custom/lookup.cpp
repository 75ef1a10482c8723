#include "runtime/custom/lookup.hpp"

#include <algorithm>

#include "runtime/custom/combinations.hpp"

namespace deltatune::custom {

Lookup::Lookup(const Kernel& kernel, const LoadOptions& options)
    : kernel_(kernel), records_(winners_for(kernel, options)) {
  std::ranges::reverse(records_);
  if (!kernel.file.empty() || !kernel.source.empty()) {
    source_ = read_source(kernel);
  } else if (!records_.empty()) {
    source_ = records_.front().source;
    source_.hash = hash_of(source_);
  }
  const bool was_tuned = !records_.empty();
  std::erase_if(records_, [&](const Record& record) {
    return record.source.hash != source_.hash ||
           (kernel.launch && !Combinations(kernel).admit(record.winner.instance.config));
  });
  if (!records_.empty()) return;

  const std::string reason =
      fmt::format("kernel {} {}", label_of(kernel),
                  was_tuned ? "has changed since it was tuned" : "has not been tuned at this size");
  if (source_.text.empty() || !kernel.launch)
    throw bad_input("{}; tune it, or describe it in full to get its default", reason);
  if (was_tuned && options.on_warning) options.on_warning(reason + "; using its default");
}

Instance Lookup::winner_of(const Record& record) const {
  const Instance& stored = record.winner.instance;
  return kernel_.launch ? instance_of(kernel_, Combinations(kernel_).admit(stored.config).value()) : stored;
}

std::optional<Instance> Lookup::default_instance() const {
  if (kernel_.launch) return instance_of(kernel_, Combinations(kernel_).default_config());
  const auto& stored = records_.front().by_default;
  return stored ? std::optional(stored->instance) : std::nullopt;
}

Lookup::Found Lookup::for_card(const std::string& name, int sm) const {
  if (const auto own = std::ranges::find(records_, name, &Record::card); own != records_.end()) {
    return {winner_of(*own), "exact"};
  }
  if (const auto kin = std::ranges::find(records_, sm, &Record::sm); kin != records_.end()) {
    return {winner_of(*kin), "same-sm"};
  }
  if (auto instance = default_instance()) return {*std::move(instance), "default"};
  throw bad_input("kernel {} has not been tuned on {}, and its default was rejected on {}; tune it",
                  label_of(kernel_), name, records_.front().card);
}

}  // namespace deltatune::custom
