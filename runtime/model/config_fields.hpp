#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "deltatune/error.hpp"
#include "runtime/support/json.hpp"

namespace deltatune {

// Far beyond any real model, and small enough that no width overflows an int.
constexpr int max_layers = 1024;
constexpr int max_heads = 1024;
constexpr int max_head_dim = 4096;
constexpr int max_experts = 4096;
constexpr int max_taps = 64;
constexpr int max_width = 1 << 20;
constexpr int max_count = 1 << 24;

/// Whether a key tells of weights that were rotated or smoothed, which no name or shape of a tensor shows.
bool names_a_weight_transform(std::string_view key);

constexpr const char* other_maths_advice =
    "that changes the model's maths, and is not supported; use a checkpoint without it";

/// A JSON object as Python writes it. NaN and Infinity become null.
Json read_settings(const std::filesystem::path& file);

/// The named values that describe a model, each checked as it is read. Errors are bad input and begin with
/// `origin`.
class ConfigFields {
 public:
  /// A key is looked for in each of the `scopes` in turn. They must outlive this object. There, and in
  /// errors, every key follows the `prefix`.
  ConfigFields(std::vector<const Json*> scopes, std::string origin, std::string prefix = "")
      : scopes_(std::move(scopes)), origin_(std::move(origin)), prefix_(std::move(prefix)) {}

  [[nodiscard]] const std::string& origin() const { return origin_; }

  /// Null counts as absent.
  [[nodiscard]] const Json* find(const char* key) const;

  [[nodiscard]] double number(const char* key, double low, double high,
                              std::optional<double> usual = {}) const;
  [[nodiscard]] int whole(const char* key, int low, int high, std::optional<double> usual = {}) const;
  [[nodiscard]] int size(const char* key, int limit, std::optional<double> usual = {}) const {
    return whole(key, 1, limit, usual);
  }
  [[nodiscard]] int multiple_of(const char* key, int limit, const char* other_key) const;

  /// Appends a token id, or a list of them, if there is one.
  void collect_ids(const char* key, std::vector<int>& ids) const;

  /// The value, if there is one, must be among those supported.
  void expect(const char* key, std::initializer_list<Json> supported) const;

  /// Names the key and its value.
  [[nodiscard]] Error refusal(const char* key, std::string_view reason) const;
  [[nodiscard]] Error refusal(const char* key, const Json& value, std::string_view reason) const;

 private:
  std::vector<const Json*> scopes_;
  std::string origin_, prefix_;
};

}  // namespace deltatune
