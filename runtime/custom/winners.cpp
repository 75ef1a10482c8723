#include "runtime/custom/winners.hpp"

#include <algorithm>
#include <locale>

#include "runtime/profile/profile.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/folder_lock.hpp"
#include "runtime/support/text.hpp"

namespace deltatune::custom {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_file_name = 100;

Json json_of(const Timed& timed) {
  Json json = timed.instance;
  json["ms"] = timed.ms;
  if (timed.watts > 0) json["watts"] = timed.watts;
  return json;
}

Timed timed_in(const Json& json) { return {json.get<Instance>(), json.at("ms"), json.value("watts", 0.0)}; }

std::optional<Timed> timed_at(const Json& json, const char* key) {
  return json.contains(key) ? std::optional(timed_in(json[key])) : std::nullopt;
}

Json json_of(const Record& record) {
  Json json{{"card", record.card},
            {"sm", record.sm},
            {"size", record.size},
            {"objective", record.objective == Objective::energy ? "energy" : "time"},
            {"winner", json_of(record.winner)}};
  if (record.by_default) json["default"] = json_of(*record.by_default);
  if (record.runner_up) json["runner_up"] = json_of(*record.runner_up);
  json.update({{"decision", record.decision},
               {"candidates", record.candidates},
               {"measured", record.measured},
               {"rejected", record.rejected},
               {"search_hash", record.search_hash},
               {"constants", record.constants},
               {"source", record.source}});
  return json;
}

Record record_in(const Json& json) {
  return {.card = json.at("card"),
          .sm = json.at("sm"),
          .size = json.at("size"),
          .objective = json.at("objective") == "energy" ? Objective::energy : Objective::time,
          .source = json.at("source"),
          .constants = json.at("constants"),
          .winner = timed_in(json.at("winner")),
          .by_default = timed_at(json, "default"),
          .runner_up = timed_at(json, "runner_up"),
          .decision = json.at("decision"),
          .search_hash = json.at("search_hash"),
          .candidates = json.at("candidates"),
          .measured = json.at("measured"),
          .rejected = json.at("rejected")};
}

struct Document {
  Json json{{"format_version", winners_format_version}, {"kernels", Json::array()}};
  std::vector<Record> records;
};

Document read_document(const fs::path& file) try {
  std::error_code absent;
  if (!fs::exists(file, absent)) return {};
  if (!fs::is_regular_file(file, absent))
    throw bad_input("{} is not a regular file; name one", file.string());
  const std::string text = read_text(file, max_winners_bytes);
  if (text.empty()) return {};
  Document document{parse_json(text, file.string())};
  if (const int version = document.json.at("format_version"); version > winners_format_version) {
    throw NewerFormat(file.string(), version, winners_format_version);
  }
  for (const Json& each : document.json.at("kernels").get_ref<Json::array_t&>())
    document.records.push_back(record_in(each));
  return document;
} catch (const Json::exception& error) {
  const std::string_view reason = error.what();
  throw bad_input("{} is not a profile of tuned kernels ({}); name another file", file.string(),
                  reason.substr(reason.find(' ') + 1));
}

/// A size of 64 is also one of 64 by 1.
bool same_size(std::vector<std::int64_t> first, std::vector<std::int64_t> second) {
  const std::size_t rank = std::max(first.size(), second.size());
  first.resize(rank, 1);
  second.resize(rank, 1);
  return first == second;
}

}  // namespace

fs::path user_winners_path(const std::string& kernel) {
  const fs::path folder = data_folder();
  if (folder.empty())
    throw bad_input("there is no folder for profiles; set XDG_DATA_HOME, or name a profile");
  std::string name = kernel.substr(0, longest_file_name);
  std::ranges::replace_if(
      name, [](char each) { return !std::isalnum(each, std::locale::classic()); }, '_');
  return folder / "kernels" / (name + ".json");
}

std::vector<Record> read_winners(const fs::path& file) { return read_document(file).records; }

std::vector<Record> winners_for(const Kernel& kernel, const LoadOptions& options) {
  const std::string& profile = options.profile;
  std::vector<Record> records;
  if (profile.empty()) {
    try {
      if (!data_folder().empty()) records = read_winners(user_winners_path(kernel.name));
    } catch (const Error& error) {
      if (options.on_warning) options.on_warning(error.what());
    }
  } else if (profile != "none") {
    if (std::error_code absent; !fs::exists(profile, absent))
      throw bad_input("there is no profile {}", profile);
    records = read_winners(profile);
  }
  std::erase_if(records, [&](const Record& record) {
    return record.source.kernel != kernel.name || record.objective != options.objective ||
           !same_size(record.size, kernel.size);
  });
  return records;
}

void save_winner(const fs::path& file, const Record& record) {
  const FolderLock lock = lock_folder_of(file);
  Document document = read_document(file);
  Json& kernels = document.json.at("kernels");
  for (std::size_t i = document.records.size(); i-- > 0;) {
    const Record& old = document.records[i];
    if (old.card == record.card && old.objective == record.objective &&
        old.source.kernel == record.source.kernel && old.source.hash == record.source.hash &&
        same_size(old.size, record.size)) {
      kernels.erase(i);
    }
  }
  kernels.push_back(json_of(record));
  write_atomically(file, dump(document.json, 2) + '\n');
}

}  // namespace deltatune::custom
