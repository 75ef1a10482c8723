#include "runtime/custom/winners.hpp"

#include <algorithm>

#include "runtime/profile/store.hpp"

namespace deltatune::custom {
namespace {

namespace fs = std::filesystem;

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
  if (!record.size_names.empty()) json["size_names"] = record.size_names;
  if (const auto& seen = record.size_arguments)
    json["size_arguments"] = {{"sources", seen->sources}, {"pinned", seen->pinned}};
  if (!record.metric.empty()) json["metric"] = record.metric;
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
  Record record{.card = json.at("card"),
                .sm = json.at("sm"),
                .size = json.at("size"),
                .size_names = json.value("size_names", Json::array()),
                .objective = json.at("objective") == "energy" ? Objective::energy : Objective::time,
                .metric = json.value("metric", ""),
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
  if (json.contains("size_arguments"))
    record.size_arguments = {json["size_arguments"].at("sources"), json["size_arguments"].at("pinned")};
  return record;
}

Json json_of(const WrongList& list) {
  return {{"kernel", list.kernel}, {"source", list.source_hash}, {"sm", list.sm},
          {"size", list.size},     {"proven", list.proven},      {"knobs", list.configs}};
}

WrongList wrong_list_in(const Json& json) {
  return {json.at("kernel"), json.at("source"), json.at("sm"),
          json.at("size"),   json.at("knobs"),  json.at("proven")};
}

/// Version 1 has the folders among the options, and no headers.
bool names_folders(const Source& source) {
  return std::ranges::any_of(source.options, [](const std::string& each) { return each.starts_with("-I"); });
}

void fetch_headers(Record& record) {
  Source migrated = with_headers(record.source);
  record.lost_headers = migrated.hash != record.source.hash;
  if (!record.lost_headers) record.source = std::move(migrated);
}

struct Document {
  Json json{{"format_version", winners_format_version}, {"kernels", Json::array()}};
  KernelProfile profile;
};

Document parse_document(const std::string& text, const fs::path& file) try {
  if (text.empty()) return {};
  Document document{parse_json(text, file.string())};
  const Json& json = document.json;
  if (const int version = json.at("format_version"); version > winners_format_version) {
    throw NewerFormat(file.string(), version, winners_format_version);
  }
  for (const Json& each : json.at("kernels").get_ref<const Json::array_t&>()) {
    Record& record = document.profile.records.emplace_back(record_in(each));
    const std::size_t rank = record.size.size();
    if ((!record.size_names.empty() && record.size_names.size() != rank) ||
        (record.size_arguments && record.size_arguments->sources.size() != rank)) {
      throw bad_input("{}: the names or the arguments of the size of {} are not one for each; tune it again",
                      file.string(), label_of(record.source.kernel, record.size));
    }
    if (names_folders(record.source)) {
      fetch_headers(record);
    } else {
      record.source.headers = json.at("headers").at(record.source.hash).get<Headers>();
    }
  }
  for (const Json& each : json.value("wrong", Json::array()))
    document.profile.wrong.push_back(wrong_list_in(each));
  return document;
} catch (const Json::exception& error) {
  const std::string_view reason = error.what();
  throw bad_input("{} is not a profile of tuned kernels ({}); name another file", file.string(),
                  reason.substr(reason.find(' ') + 1));
}

WrongList& list_like(const WrongList& model, std::vector<WrongList>& lists) {
  const auto found = std::ranges::find_if(lists, [&](const WrongList& each) {
    return each.kernel == model.kernel && each.source_hash == model.source_hash && each.sm == model.sm &&
           same_size(each.size, model.size) && each.proven == model.proven;
  });
  if (found != lists.end()) return *found;
  return lists.emplace_back(
      WrongList{model.kernel, model.source_hash, model.sm, model.size, {}, model.proven});
}

Json merged_lists(std::vector<WrongList> lists, const Findings& findings) {
  for (const WrongList& news : findings.right)
    std::erase_if(list_like(news, lists).configs,
                  [&](const std::string& each) { return news.configs.contains(each); });
  for (const WrongList& news : findings.wrong)
    list_like(news, lists).configs.insert(news.configs.begin(), news.configs.end());
  Json json = Json::array();
  for (const WrongList& list : lists) {
    if (!list.configs.empty()) json.push_back(json_of(list));
  }
  return json;
}

}  // namespace

bool Record::competes_with(const Record& other) const {
  return card == other.card && objective == other.objective && metric == other.metric &&
         source.kernel == other.source.kernel && source.hash == other.source.hash &&
         size_names == other.size_names && same_size(size, other.size);
}

bool KernelProfile::is_known_wrong(const Source& source, const Config& config) const {
  return std::ranges::any_of(wrong, [&, key = key_of(config)](const WrongList& list) {
    return list.is_about(source) && list.configs.contains(key);
  });
}

bool KernelProfile::is_refuted(const Record& record, const Config& config) const {
  return std::ranges::any_of(wrong, [&, key = key_of(config)](const WrongList& list) {
    return list.is_about(record.source, record.sm, record.size) && list.configs.contains(key);
  });
}

KernelProfile read_winners(const fs::path& file) {
  return parse_document(profile_text(file, ProfileKind::kernels), file).profile;
}

void save_findings(const fs::path& file, const Findings& findings) {
  update_profile(file, ProfileKind::kernels, [&](const std::string& earlier) {
    auto [json, profile] = parse_document(earlier, file);
    Json kernels = Json::array(), headers = Json::object();
    const auto add = [&](const Record& record, Json entry) {
      entry["source"] = record.source;
      kernels.push_back(std::move(entry));
      if (!record.lost_headers) headers[record.source.hash] = record.source.headers;
    };
    for (std::size_t i = 0; i < profile.records.size(); ++i) {
      const Record& old = profile.records[i];
      const auto replaces = [&](const Record& record) { return record.competes_with(old); };
      if (std::ranges::none_of(findings.records, replaces)) add(old, json["kernels"][i]);
    }
    for (const Record& record : findings.records) add(record, json_of(record));
    json.update({{"format_version", winners_format_version},
                 {"kernels", kernels},
                 {"wrong", merged_lists(profile.wrong, findings)},
                 {"headers", headers}});
    return dump(json, 2) + '\n';
  });
}

}  // namespace deltatune::custom
