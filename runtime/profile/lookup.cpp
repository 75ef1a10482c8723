#include "runtime/profile/lookup.hpp"

#include <algorithm>

#include "runtime/ops/catalog.hpp"
#include "runtime/profile/store.hpp"
#include "runtime/profile/validity.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

/// Gathers choices from one profile after another; the first profile with a choice for a key wins.
class Gatherer {
 public:
  Gatherer(const DeviceInfo& device, const ModelShape& shape, const Warn& warn)
      : device_(device), card_(card_of(device)), shape_(shape), warn_(warn) {}

  [[nodiscard]] const FoundProfile& found() const { return found_; }

  void take_given(const StoredProfile& stored) {
    const auto& [origin, profile] = stored;
    if (!profile.card.is_kin_of(card_)) {
      warn("{} was measured on {}, so it does not apply to {}; using the defaults", origin,
           label_of(profile.card), label_of(card_));
    } else if (profile.find(shape_) == nullptr) {
      warn("{} has no entries for this model's dimensions; using the defaults", origin);
    }
    if (!profile.unknown_operations.empty()) {
      warn("{}: passing over the unknown operation \"{}\"", origin, profile.unknown_operations.front());
    }
    take(stored, ProfileSource::file);
    found_.source = ProfileSource::file;
    found_.origin = origin;
  }

  void take_all(const std::vector<StoredProfile>& profiles, ProfileSource source) {
    for (const bool same_card : {true, false}) {
      for (const StoredProfile& stored : profiles) {
        if (stored.profile.card.is(card_) == same_card) take(stored, source);
      }
    }
  }

  void take(const StoredProfile& stored, ProfileSource source) {
    const ModelProfile* model = stored.profile.find(shape_);
    if (model == nullptr || !stored.profile.card.is_kin_of(card_)) return;
    const bool same_card = stored.profile.card.is(card_);
    std::vector<std::string> faults;
    for (const auto& [key, entry] : model->entries) {
      if (found_.choices.contains(key) || !tasks_.contains(at_precision({}, shape_, key).task())) continue;
      const Problem problem{shape_, device_.target, key};
      const Validity validity = validity_of(entry, problem);
      if (!validity.can_run()) {
        faults.push_back(fmt::format("{}: {}", label_of(key), validity.reason));
        if (validity.state == Validity::State::invalid && entry.all_were_rejected() && same_card) {
          throw unavailable(
              "{}: {}, not even the default; run `tune` again, or take that risk with the profile none",
              stored.origin, faults.back());
        }
        if (validity.state == Validity::State::stale || source != ProfileSource::file) continue;
        throw bad_input("{}: {}; correct or remove that entry", stored.origin, faults.back());
      }
      if (found_.choices.empty()) {
        found_ = {{},
                  source,
                  same_card ? ProfileMatch::exact : ProfileMatch::same_sm,
                  stored.origin,
                  std::move(found_.rounds)};
      }
      Choice& choice = found_.choices[key] = completed(problem, entry.choice);
      choice.replaces_a_faulty_default = entry.default_was_rejected();
      if (!same_card || entry.cublas != device_.cublas) choice.algorithm.clear();
    }
    found_.rounds.insert(model->rounds.begin(), model->rounds.end());
    if (!faults.empty()) {
      warn("{}: not using {} of its entries ({}); run `tune` to measure them again", stored.origin,
           faults.size(), faults.front());
    }
  }

  template <class... Args>
  void warn(fmt::format_string<Args...> format, Args&&... args) const {
    if (warn_) warn_(fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  const DeviceInfo& device_;
  Card card_;
  const ModelShape& shape_;
  std::map<Task, int> tasks_ = tasks_of(shape_);
  Warn warn_;
  FoundProfile found_;
};

}  // namespace

std::string_view name_of(ProfileSource source) {
  constexpr std::array names{"none", "shipped", "user", "file"};
  return names.at(static_cast<std::size_t>(source));
}

std::string_view name_of(ProfileMatch match) {
  constexpr std::array names{"default", "same-sm", "exact"};
  return names.at(static_cast<std::size_t>(match));
}

std::vector<RoundCost> FoundProfile::rounds_of(const ModelShape& shape, Precision precision) const {
  const auto found = rounds.find(label_of_weights(shape, precision));
  return found != rounds.end() ? found->second : std::vector<RoundCost>();
}

FoundProfile find_profile(const std::string& request, const DeviceInfo& device, const ModelShape& shape,
                          const Warn& warn) {
  if (request == "none") return {};
  Gatherer gatherer(device, shape, warn);
  if (request.empty()) {
    const auto pass_over = [&](const std::string& why) { gatherer.warn("{}; not using that profile", why); };
    gatherer.take_all(user_profiles(pass_over), ProfileSource::user);
    gatherer.take_all(shipped_profiles(), ProfileSource::shipped);
  } else {
    gatherer.take_given(read_profile(request));
  }
  return gatherer.found();
}

std::vector<TunedChoices> shipped_choices(const Target& target, const ModelShape& shape) {
  std::vector<TunedChoices> all;
  for (const StoredProfile& stored : shipped_profiles()) {
    if (stored.profile.card.target_sm != target.sm) continue;
    const DeviceInfo device{.sm = target.sm, .target = target_of(stored.profile.card).value()};
    Gatherer gatherer(device, shape, {});
    gatherer.take(stored, ProfileSource::shipped);
    if (!gatherer.found().choices.empty()) all.push_back(gatherer.found().choices);
  }
  return all;
}

}  // namespace deltatune
