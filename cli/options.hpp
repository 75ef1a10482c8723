#pragma once

#include <CLI/CLI.hpp>

#include <optional>
#include <string>
#include <vector>

namespace deltatune {

// Each variable's value at the call is its option's default, and it must outlive the command.

CLI::Option* add_device_option(CLI::App& command, int& index);

/// Also takes `word`, such as "cpu" or "all", which empties `index`.
CLI::Option* add_device_option(CLI::App& command, std::optional<int>& index, const std::string& word);

CLI::Option* add_model_option(CLI::App& command, std::string& model);

/// Gives positive lengths, ascending and without repeats.
CLI::Option* add_tokens_option(CLI::App& command, std::vector<int>& lengths);

CLI::Option* add_arch_option(CLI::App& command, std::optional<int>& generation);

/// Gives a file's name or "none". Left empty, it asks for the usual lookup.
CLI::Option* add_profile_option(CLI::App& command, std::string& profile);

CLI::Option* add_max_memory_option(CLI::App& command, int& mib);

CLI::Option* add_draft_option(CLI::App& command, std::string& draft);
CLI::Option* add_draft_model_option(CLI::App& command, std::string& file);

/// Gives each setting as typed, for a Plan to read.
CLI::Option* add_set_option(CLI::App& command, std::vector<std::string>& settings);

/// Tells an empty value from none, which CLI11's own handling of optionals does not.
CLI::Option* add_text_option(CLI::App& command, const char* flag, std::optional<std::string>& value,
                             const char* help);

/// For the `transform` of every option of an integer type. By itself CLI11 reads 010 as eight, an empty value
/// as 0, and one past 64 bits as the largest there is.
CLI::Validator decimal_integer();

/// The command line's Warn.
void print_warning(const std::string& message);

}  // namespace deltatune
