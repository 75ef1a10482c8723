#include "cli/options.hpp"

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <limits>
#include <set>

#include "runtime/device/target.hpp"
#include "runtime/support/errors.hpp"
#include "tuner/terminal/table.hpp"

namespace deltatune {
namespace {

std::optional<int> whole_number(std::string_view text) {
  int value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  return error == std::errc() && stop == end && value >= 0 ? std::optional(value) : std::nullopt;
}

int device_index(const std::string& text, const std::string& alternative) {
  if (const auto index = whole_number(text)) return *index;
  throw bad_input("--device {}: give a number from `deltatune devices`{}", text, alternative);
}

std::vector<int> token_lengths(std::string text) {
  std::replace(text.begin(), text.end(), ',', ' ');
  std::istringstream words(text);
  std::set<int> lengths;
  for (std::string word; words >> word;) {
    const int length = whole_number(word).value_or(0);
    if (length == 0) throw bad_input("--tokens: {} is not a length; give a list such as 128,2048", word);
    lengths.insert(length);
  }
  if (lengths.empty()) throw bad_input("--tokens is empty; give a list such as 128,2048");
  return {lengths.begin(), lengths.end()};
}

}  // namespace

CLI::Option* add_device_option(CLI::App& command, int& index) {
  const auto read = [&index](const std::string& text) { index = device_index(text, ""); };
  return command.add_option_function<std::string>("--device", read, "The card, as `devices` numbers it")
      ->type_name("N")
      ->default_str(std::to_string(index));
}

CLI::Option* add_device_option(CLI::App& command, std::optional<int>& index, const std::string& word) {
  const auto read = [&index, word](const std::string& text) {
    index.reset();
    if (CLI::detail::to_lower(text) != word) index = device_index(text, ", or " + word);
  };
  return command
      .add_option_function<std::string>("--device", read, "The card, as `devices` numbers it, or " + word)
      ->type_name("N|" + word)
      ->default_str(index ? std::to_string(*index) : word);
}

CLI::Option* add_model_option(CLI::App& command, std::string& model) {
  return command
      .add_option("--model", model,
                  "A checkpoint folder, a GGUF file, OWNER/REPO[:Q4_K_M] in the Hugging Face cache, or a "
                  "size such as 0.8B or 27B:Q4_K_M with random weights")
      ->type_name("PATH|SIZE")
      ->capture_default_str();
}

CLI::Option* add_tokens_option(CLI::App& command, std::vector<int>& lengths) {
  const auto read = [&lengths](const std::string& text) { lengths = token_lengths(text); };
  return command.add_option_function<std::string>("--tokens", read, "Prompt lengths, separated by commas")
      ->type_name("LIST")
      ->multi_option_policy(CLI::MultiOptionPolicy::Join)
      ->default_str(CLI::detail::join(lengths));
}

CLI::Option* add_arch_option(CLI::App& command, std::optional<int>& generation) {
  const auto read = [&generation](const std::string& text) { generation = parse_generation(text); };
  return command
      .add_option_function<std::string>("--arch", read, "Emulate an older generation's kernels on this card")
      ->type_name("sm_XX");
}

CLI::Option* add_profile_option(CLI::App& command, std::string& profile) {
  const auto read = [&profile](const std::string& text) {
    const bool is_the_word = CLI::detail::to_lower(text) == "none" && !std::filesystem::exists(text);
    profile = is_the_word ? "none" : text;
  };
  return command
      .add_option_function<std::string>("--profile", read,
                                        "This profile instead of the usual lookup; none: defaults")
      ->type_name("FILE|none");
}

CLI::Option* add_set_option(CLI::App& command, std::vector<std::string>& settings) {
  return command.add_option("--set", settings, "Override the profile; may be repeated")
      ->type_name("[OPERATION.]KNOB=VALUE")
      ->allow_extra_args(false);
}

CLI::Option* add_max_memory_option(CLI::App& command, int& mib) {
  return command.add_option("--max-memory", mib, "The most that the model may take of the card")
      ->type_name("MIB")
      ->transform(decimal_integer())
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
}

CLI::Option* add_draft_option(CLI::App& command, std::string& draft) {
  return command.add_option("--draft", draft, "Speculative decoding, which changes only the speed")
      ->type_name("auto|off|mtp:N|lookup:N")
      ->default_str(draft);
}

CLI::Option* add_draft_model_option(CLI::App& command, std::string& file) {
  return command
      .add_option("--draft-model", file, "A GGUF file with the MTP block, in place of the model's own")
      ->type_name("FILE");
}

CLI::Option* add_text_option(CLI::App& command, const char* flag, std::optional<std::string>& value,
                             const char* help) {
  return command.add_option_function<std::string>(
      flag, [&value](const std::string& text) { value = text; }, help);
}

CLI::Validator decimal_integer() {
  const auto respell = [](std::string& text) -> std::string {
    const bool is_hex = text.find_first_of("xX") != std::string::npos;
    char* end = nullptr;
    errno = 0;
    const std::uint64_t bits = std::strtoull(text.c_str(), &end, is_hex ? 16 : 10);
    if (text.empty() || *end != '\0') return fmt::format("'{}' is not a whole number", text);
    if (errno == ERANGE) return text + " is too large";
    text = text.find('-') == std::string::npos ? std::to_string(bits) : '-' + std::to_string(-bits);
    return "";
  };
  return {respell, ""};
}

void print_warning(const std::string& message) { std::cerr << "warning: " + printable(message) + '\n'; }

}  // namespace deltatune
