#include <cmath>
#include <limits>

#include "runtime/profile/profile.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/json.hpp"

namespace deltatune {
namespace {

constexpr int largest_size = 1 << 20;
constexpr int largest_int = std::numeric_limits<int>::max();
constexpr std::size_t longest_text = 256;

/// A value and where it stands in its file, so that every complaint can say so.
class ProfileField {
 public:
  ProfileField(const Json& value, std::string_view origin, std::string path)
      : value_(&value), origin_(origin), path_(std::move(path)) {}

  [[nodiscard]] Error complaint(std::string_view text) const {
    return bad_input("{}: {} {}", origin_, path_.empty() ? "the profile" : path_, text);
  }

  [[nodiscard]] std::optional<ProfileField> find(const std::string& name) const {
    expect(value_->is_object(), "an object");
    const auto member = value_->find(name);
    if (member == value_->end() || member->is_null()) return std::nullopt;
    return child(*member, name);
  }

  ProfileField operator[](const std::string& name) const {
    if (const auto member = find(name)) return *member;
    throw complaint(fmt::format("has no \"{}\"", name));
  }

  [[nodiscard]] std::vector<ProfileField> items() const {
    expect(value_->is_array(), "an array");
    std::vector<ProfileField> fields;
    for (const Json& item : *value_) {
      fields.emplace_back(item, origin_, fmt::format("{}[{}]", path_, fields.size()));
    }
    return fields;
  }

  [[nodiscard]] int integer(int least, int most) const {
    const double number = value_->is_number() ? value_->get<double>() : std::nan("");
    expect(number >= least && number <= most && number == std::floor(number),
           fmt::format("a whole number from {} to {}", least, most));
    return static_cast<int>(number);
  }

  void read(int& count) const { count = integer(0, largest_int); }

  void read(std::optional<double>& amount) const { amount = checked_amount(); }
  void read(double& amount) const { amount = checked_amount(); }

  void read(bool& flag) const {
    expect(value_->is_boolean(), "true or false");
    flag = value_->get<bool>();
  }

  void read(std::string& text) const {
    expect(value_->is_string() && value_->get_ref<const std::string&>().size() <= longest_text,
           fmt::format("text of up to {} bytes", longest_text));
    text = value_->get<std::string>();
  }

  template <class Order>
  void read(std::map<std::string, int, Order>& values) const {
    expect(value_->is_object(), "an object");
    for (const auto& member : value_->items()) {
      values[member.key()] = child(member.value(), member.key()).integer(-largest_int, largest_int);
    }
  }

  template <class Value>
  void read_if_present(const std::string& name, Value& value) const {
    if (const auto member = find(name)) member->read(value);
  }

 private:
  [[nodiscard]] ProfileField child(const Json& value, std::string_view name) const {
    return {value, origin_, fmt::format("{}{}{:.60}", path_, path_.empty() ? "" : ".", name)};
  }

  [[nodiscard]] double checked_amount() const {
    expect(value_->is_number() && value_->get<double>() >= 0, "a number that is not negative");
    return value_->get<double>();
  }

  void expect(bool holds, std::string_view wanted) const {
    if (holds) return;
    const std::string found =
        value_->is_structured() ? "a JSON " + std::string(value_->type_name()) : value_->dump(-1, ' ', true);
    throw complaint(fmt::format("must be {}, not {:.60}", wanted, found));
  }

  const Json* value_;
  std::string_view origin_;
  std::string path_;
};

Card read_card(const ProfileField& device) {
  Card card;
  device["name"].read(card.name);
  card.sm = device["sm"].integer(1, largest_size);
  const ProfileField target = device.find("target_sm").value_or(device["sm"]);
  target.read(card.target_sm);
  device.read_if_present("emulated", card.emulated);
  if (const auto count = device.find("multiprocessors")) card.multiprocessors = count->integer(1, 4096);
  return card;
}

/// The profile serves models of any depth, so the shape gets one layer of each kind.
ModelShape read_dimensions(const ProfileField& dimensions) {
  ModelShape shape;
  const bool has_experts = std::ranges::any_of(speed_dimensions, [&](const Dimension& each) {
    return each.is_optional && dimensions.find(each.name);
  });
  for (const auto& [name, value, is_optional] : speed_dimensions) {
    if (!is_optional || has_experts) shape.*value = dimensions[name].integer(1, largest_size);
  }
  shape.layers = {LayerKind::deltanet, LayerKind::attention};
  shape.vocabulary = shape.hidden;
  shape.max_positions = largest_size;
  return shape;
}

PassSize read_size(const ProfileField& field) {
  const auto context = field.find("context");
  return {field["tokens"].integer(1, largest_size), context ? context->integer(0, largest_size) : 0};
}

Choice read_choice(const ProfileField& field) {
  Choice choice;
  field["variant"].read(choice.variant);
  field.read_if_present("knobs", choice.knobs);
  field.read_if_present("algorithm", choice.algorithm);
  return choice;
}

Load read_load(const ProfileField& field, const std::string& prefix = "") {
  Load load;
  field.read_if_present(prefix + "megahertz", load.megahertz);
  field.read_if_present(prefix + "watts", load.watts);
  return load;
}

RunnerUp read_runner_up(const ProfileField& field) {
  RunnerUp runner_up{.choice = read_choice(field), .load = read_load(field)};
  field.read_if_present("ms", runner_up.ms);
  return runner_up;
}

Objective read_objective(const ProfileField& field) {
  std::string name;
  field.read(name);
  if (const auto objective = parse_objective(name)) return *objective;
  throw field.complaint("must be \"time\" or \"energy\"");
}

Entry read_entry(const ProfileField& field) {
  Entry entry{
      .choice = read_choice(field), .load = read_load(field), .default_load = read_load(field, "default_")};
  if (const auto runner_up = field.find("runner_up")) entry.runner_up = read_runner_up(*runner_up);
  field.read_if_present("cublas", entry.cublas);
  field.read_if_present("ms", entry.ms);
  field.read_if_present("default_ms", entry.default_ms);
  field.read_if_present("error", entry.error);
  field.read_if_present("decision", entry.decision);
  field.read_if_present("confirmed", entry.confirmed);
  field.read_if_present("candidates", entry.candidates);
  field.read_if_present("measured", entry.measured);
  field.read_if_present("rejected", entry.rejected);
  field.read_if_present("source_hash", entry.source_hash);
  field.read_if_present("search_hash", entry.search_hash);
  field.read_if_present("release", entry.release);
  return entry;
}

/// Those of a later release's drafters or depths are passed over.
void read_round(const ProfileField& field, RoundCosts& rounds) {
  RoundCost cost{{.sequences = field["sequences"].integer(1, most_sequences),
                  .depth = field["depth"].integer(1, largest_size)}};
  std::string drafter, weights;
  field["drafter"].read(drafter);
  field.read_if_present("weights", weights);
  field["ms"].read(cost.ms);
  field["step_ms"].read(cost.step_ms);
  if (cost.ms <= 0 || cost.step_ms <= 0) throw field.complaint("must have times above 0");
  const auto* kind = std::ranges::find(all_drafters, drafter, [](DrafterKind each) { return name_of(each); });
  if (kind == all_drafters.end() || cost.kind.depth > most_drafts) return;
  cost.kind.drafter = *kind;
  rounds[weights].push_back(cost);
}

ModelProfile read_model(const ProfileField& field, std::vector<std::string>& unknown_operations) {
  ModelProfile model{read_dimensions(field["shape"])};
  for (const ProfileField& item : field["entries"].items()) {
    std::string name;
    item["operation"].read(name);
    auto key = parse_entry_operation(name);
    if (!key) {
      unknown_operations.push_back(name);
      continue;
    }
    const PassSize size = read_size(item);
    key->tokens = size.tokens;
    key->context = size.context;
    if (!model.entries.emplace(*key, read_entry(item)).second) {
      throw item.complaint(fmt::format("is the second entry for {}; remove one", label_of(*key)));
    }
  }
  if (const auto passes = field.find("passes")) {
    for (const ProfileField& item : passes->items()) {
      PassTime time{.load = read_load(item), .default_load = read_load(item, "default_")};
      item["ms"].read(time.ms);
      item["default_ms"].read(time.default_ms);
      PassSize size = read_size(item);
      item.read_if_present("weights", size.weights);
      if (const auto sequences = item.find("sequences"))
        size.sequences = sequences->integer(1, most_sequences);
      model.passes[size] = time;
    }
  }
  if (const auto rounds = field.find("rounds")) {
    for (const ProfileField& item : rounds->items()) read_round(item, model.rounds);
  }
  return model;
}

}  // namespace

Profile parse_profile(std::string_view text, std::string_view origin) {
  const Json document = parse_json(text, origin);
  const ProfileField root(document, origin, "");
  const int version = root["format_version"].integer(1, largest_int);
  if (version > profile_format_version) throw NewerFormat(origin, version, profile_format_version);

  Profile profile{read_card(root["device"])};
  if (const auto objective = root.find("objective")) profile.objective = read_objective(*objective);
  if (const auto toolchain = root.find("toolchain")) {
    toolchain->read_if_present("driver", profile.toolchain.driver);
    toolchain->read_if_present("compiler", profile.toolchain.compiler);
    toolchain->read_if_present("cublas", profile.toolchain.cublas);
  }
  for (const ProfileField& item : root["models"].items()) {
    ModelProfile model = read_model(item, profile.unknown_operations);
    if (profile.find(model.shape) != nullptr) throw item.complaint("repeats an earlier shape; merge the two");
    profile.models.push_back(std::move(model));
  }
  return profile;
}

}  // namespace deltatune
