#pragma once

#include <gmock/gmock.h>

#include "runtime/model/safetensors/file.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/mapped_file.hpp"
#include "tests/api/models.hpp"
#include "tests/harness/sandbox.hpp"
#include "tests/reference/expected.hpp"
#include "tests/support/refusal.hpp"

namespace deltatune {

/// A copy of the tiny model, to save again as people and their tools do.
class SavedModel : public testing::Test {
 protected:
  static constexpr const char* shard = "model.safetensors-00001-of-00001.safetensors";

  SavedModel() { std::filesystem::copy(tiny_model, box.path("")); }

  Model load() {
    warnings.clear();
    return Model(box.path(""),
                 {.device = cpu, .on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  }

  void patch(const char* file, const char* changes) {
    Json json = read_json(box.path(file));
    json.merge_patch(Json::parse(changes));
    box.write(file, json.dump());
  }

  /// Beside the old shard and its index.
  void save_weights(const char* name = "model.safetensors") { write_safetensors(box.path(name), weights); }

  void rename_tensors(std::string_view from, const std::string& to) {
    for (const auto& [name, tensor] : std::exchange(weights.tensors, {}))
      weights.tensors[name.starts_with(from) ? to + name.substr(from.size()) : name] = tensor;
  }

  double logits_error() {
    return relative_distance(prefilled(load(), third.ids).logits(), third.last_logits);
  }
  std::vector<Token> continuation() { return prefilled(load(), third.ids).generate(5); }

  testing::AssertionResult is_refused(std::initializer_list<std::string_view> words) {
    return refuses([&] { load(); }, words);
  }

  template <class... Words>
  void expect_one_warning(Words... words) const {
    EXPECT_THAT(warnings, testing::ElementsAre(testing::AllOf(testing::HasSubstr(words)...)));
  }

  Sandbox box;
  std::vector<std::string> warnings;
  const ExpectedCase third = expected_cases(tiny_model).at(2);
  const MappedFile original{std::filesystem::path(tiny_model) / shard};
  Safetensors weights = parse_safetensors(original.bytes(), shard);
};

}  // namespace deltatune
