#include "runtime/custom/size_arguments.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "runtime/custom/instance.hpp"
#include "runtime/custom/tokens.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::custom {
namespace {

using Tokens = std::vector<std::string_view>;

/// A thread rarely takes more values than this, where a size counts threads.
constexpr std::int64_t most_values_a_thread = 64;

/// Of a list that begins after `first`, the last word of each item.
std::vector<std::string> names_in_list(const Tokens& tokens, std::size_t first) {
  std::vector<std::string> names(1);
  int depth = 0;
  for (std::size_t i = first + 1; i < tokens.size() && depth >= 0; ++i) {
    const char mark = tokens[i].front();
    depth += (mark == '(' || mark == '<' || mark == '[') - (mark == ')' || mark == '>' || mark == ']');
    if (depth == 0 && mark == ',') names.emplace_back();
    if (depth == 0 && is_in_word(mark)) names.back() = tokens[i];
  }
  return names;
}

/// As the kernel's last declaration spells them. None if a macro or a generator hides it.
std::vector<std::string> parameter_names(const Source& source) {
  const std::string qualified = source.kernel.substr(0, source.kernel.find('<'));
  const std::string name = qualified.substr(qualified.rfind(':') + 1);
  std::vector<std::string> names;
  const auto search = [&](const std::string& text) {
    if (text.find(name) == std::string::npos) return;
    const Tokens tokens = tokens_of(text);
    bool in_declaration = false;
    for (std::size_t i = 1; i < tokens.size(); ++i) {
      in_declaration =
          tokens[i - 1] == "__global__" || (in_declaration && tokens[i] != "{" && tokens[i] != ";");
      if (in_declaration && tokens[i - 1] == name && tokens[i] == "(") names = names_in_list(tokens, i);
    }
  };
  for (const auto& [file, text] : source.headers) search(text);
  search(source.text);
  return names;
}

/// Of the same spelling, or else in any case.
std::vector<std::size_t> parameter_named(const std::vector<std::string>& parameters,
                                         const std::string& name) {
  auto found = std::ranges::find(parameters, name);
  if (found == parameters.end()) found = std::ranges::find(parameters, lower_case(name), lower_case);
  if (found == parameters.end()) return {};
  return {static_cast<std::size_t>(found - parameters.begin())};
}

bool is_named_like_a_length(const std::vector<std::string>& parameters, std::size_t index) {
  constexpr std::array parts{"size",  "count", "len",    "num",  "elem",
                             "total", "width", "height", "rows", "cols"};
  const std::string name = index < parameters.size() ? lower_case(parameters[index]) : "";
  return name == "n" || name == "m" ||
         std::ranges::any_of(parts, [&](const char* part) { return name.find(part) != std::string::npos; });
}

std::optional<std::int64_t> integer_at(const std::vector<Parameter>& arguments, std::size_t index) {
  if (index >= arguments.size() || arguments[index].kind != Parameter::Kind::integer) return std::nullopt;
  const Parameter& argument = arguments[index];
  const auto as = [&]<class T>(T value) -> std::int64_t {
    std::memcpy(&value, argument.value.data, sizeof value);
    return static_cast<std::int64_t>(value);
  };
  switch (argument.value.size) {
    case 2:
      return argument.element == Element::u16 ? as(std::uint16_t()) : as(std::int16_t());
    case 4:
      return argument.element == Element::u32 ? as(std::uint32_t()) : as(std::int32_t());
    case 8:
      return as(std::int64_t());
    default:
      return std::nullopt;
  }
}

/// Whether the size is the value divided by some small number, however that was rounded.
bool is_share_of(std::int64_t size, std::int64_t value) {
  for (std::int64_t divisor = 1; divisor <= most_values_a_thread; ++divisor) {
    if (value / divisor == size || value / divisor + (value % divisor > 0) == size) return true;
  }
  return false;
}

}  // namespace

bool same_size(Size first, Size second) {
  const std::size_t rank = std::max(first.size(), second.size());
  first.resize(rank, 1);
  second.resize(rank, 1);
  return first == second;
}

void check_size_names(const Kernel& kernel) {
  const std::vector<std::string>& names = kernel.size_names;
  if (!names.empty() && names.size() != kernel.size.size())
    throw bad_input("kernel {} has {} names for {} sizes", kernel.name, names.size(), kernel.size.size());
  for (const std::string& name : names) {
    if (name.empty() || !std::ranges::all_of(name, is_in_word))
      throw bad_input("\"{}\" cannot be a size's name, as it cannot be a parameter's", excerpt(name));
    if (std::ranges::count(names, name) + std::ranges::count(kernel.knobs, name, &Knob::name) > 1)
      throw bad_input("kernel {} has two sizes or knobs named {}", kernel.name, name);
  }
}

SizeArguments size_arguments_of(const Kernel& kernel, const Source& source,
                                const std::vector<Parameter>& arguments) {
  const std::vector<std::string> parameters = parameter_names(source);
  const bool named = !kernel.size_names.empty();
  const auto is_length = [&](std::size_t i) { return is_named_like_a_length(parameters, i); };
  SizeArguments seen;
  for (const std::int64_t size : kernel.size) {
    std::vector<std::size_t> sources;
    if (named) sources = parameter_named(parameters, kernel.size_names.at(seen.sources.size()));
    std::erase_if(sources, [&](std::size_t i) { return integer_at(arguments, i) != size; });
    const bool by_value = sources.empty() && (named || size > 1);
    for (std::size_t i = 0; by_value && i < arguments.size(); ++i) {
      const bool names_another =
          named && i < parameters.size() && !parameter_named(kernel.size_names, parameters[i]).empty();
      if (integer_at(arguments, i) == size && !names_another) sources.push_back(i);
    }
    // A 1 is too common to go by, and of several equal values a length is the likeliest.
    if (by_value && (size == 1 || std::ranges::any_of(sources, is_length)))
      std::erase_if(sources, std::not_fn(is_length));
    seen.sources.push_back(sources);
  }
  for (std::size_t i = 0; !named && i < arguments.size(); ++i) {
    const std::int64_t value = integer_at(arguments, i).value_or(0);
    const auto gives_a_size = [&](const auto& sources) { return std::ranges::count(sources, i) > 0; };
    if (std::ranges::any_of(seen.sources, gives_a_size)) continue;
    for (std::size_t k = 0; k < kernel.size.size(); ++k) {
      const bool may_follow =
          kernel.size[k] > 1 ? is_share_of(kernel.size[k], value) : k == 0 && value == 1 && is_length(i);
      if (may_follow && seen.sources[k].empty()) seen.pinned[i] = value;
    }
  }
  return seen;
}

SizeReader::SizeReader(const Source& source, Size loaded, const std::vector<std::string>& names,
                       const std::optional<SizeArguments>& seen)
    : kernel_(source.kernel), loaded_(std::move(loaded)), known_(seen.value_or(SizeArguments())) {
  if (!seen) {
    const std::vector<std::string> parameters = parameter_names(source);
    for (const std::string& name : names) known_.sources.push_back(parameter_named(parameters, name));
    const bool has_all =
        !names.empty() && std::ranges::none_of(known_.sources, &std::vector<std::size_t>::empty);
    for (std::size_t i = 0; !has_all && i < parameters.size(); ++i) {
      if (is_named_like_a_length(parameters, i)) lengths_.push_back(i);
    }
  }
  known_.sources.resize(loaded_.size());
}

Size SizeReader::read(const std::vector<Parameter>& arguments) const {
  Size size(loaded_.size());
  for (std::size_t i = 0; i < size.size(); ++i) size[i] = read_one(i, arguments);
  for (const auto& [index, tuned] : known_.pinned) {
    if (const auto value = integer_at(arguments, index); value > tuned) throw cannot_tell(index, *value);
  }
  if (!lengths_.empty()) refuse_longer(arguments);
  return size;
}

std::int64_t SizeReader::read_one(std::size_t index, const std::vector<Parameter>& arguments) const {
  const std::vector<std::size_t>& sources = known_.sources[index];
  const std::int64_t loaded = loaded_[index];
  const auto value = [&](std::size_t source) { return integer_at(arguments, source).value_or(loaded); };
  if (sources.empty()) return loaded;
  const auto [least, most] = std::ranges::minmax(sources, {}, value);
  if (value(least) == value(most)) return value(most);
  if (value(most) > loaded) throw cannot_tell(most, value(most));
  return loaded;
}

/// A length is accounted for if it lies within the loaded size, or if all of that size is among the
/// arguments.
void SizeReader::refuse_longer(const std::vector<Parameter>& arguments) const {
  const auto is_given = [&](std::int64_t size) {
    return size == 1 ||
           std::ranges::any_of(lengths_, [&](std::size_t i) { return integer_at(arguments, i) == size; });
  };
  const std::int64_t largest = loaded_.empty() ? 1 : std::ranges::max(loaded_);
  const double volume = std::accumulate(loaded_.begin(), loaded_.end(), 1.0, std::multiplies());
  if (largest == 1 || std::ranges::all_of(loaded_, is_given)) return;
  for (const std::size_t index : lengths_) {
    const std::int64_t value = integer_at(arguments, index).value_or(0);
    if (value > largest && static_cast<double>(value) != volume) throw cannot_tell(index, value);
  }
}

Error SizeReader::cannot_tell(std::size_t argument, std::int64_t value) const {
  return bad_input(
      "kernel {} cannot tell whether its grid covers the {} of argument {}; tune it with sizes that are "
      "named "
      "as its parameters, or give this launch its size",
      label_of(kernel_, loaded_), value, argument);
}

}  // namespace deltatune::custom
