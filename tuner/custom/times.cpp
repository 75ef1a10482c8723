#include "tuner/custom/times.hpp"

#include <fmt/chrono.h>

#include "runtime/custom/instance.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/files.hpp"

namespace deltatune::custom {

TimesFile::TimesFile(std::filesystem::path file, const DeviceInfo& card)
    : file_(std::move(file)), document_{{"context", {}}, {"benchmarks", Json::array()}} {
  if (std::error_code absent;
      std::filesystem::is_regular_file(file_, absent) && !std::filesystem::is_empty(file_)) {
    document_ = read_json(file_);
    const auto is_ours = [&](const Json& json) {
      const Json::json_pointer gpu("/context/gpu");
      return json.contains(gpu) && json[gpu] == card.name && json.contains("benchmarks") &&
             json["benchmarks"].is_array();
    };
    if (!is_ours(document_))
      throw bad_input("{} does not hold times from {}; name another file", file_.string(), card.name);
  }
  const Json facts{
      {"format_version", "1"}, {"date", fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)))},
      {"gpu", card.name},      {"sm", std::to_string(card.sm)},
      {"driver", card.driver}, {"toolkit", card.compiler}};
  document_["context"].update(facts);
}

bool TimesFile::remove(const std::string& name) {
  return std::erase_if(document_["benchmarks"].get_ref<Json::array_t&>(), [&](const Json& row) {
           return row.contains("run_name") && row["run_name"] == name;
         }) > 0;
}

void TimesFile::set(const std::string& name, const Samples& samples, const std::string& label) {
  remove(name);
  Json& rows = document_["benchmarks"];
  for (std::size_t i = 0; i < samples.size(); ++i) {
    rows.push_back({{"name", name},
                    {"run_name", name},
                    {"run_type", "iteration"},
                    {"repetitions", samples.size()},
                    {"repetition_index", i},
                    {"iterations", 1},
                    {"real_time", samples[i]},
                    {"cpu_time", samples[i]},
                    {"time_unit", "ms"},
                    {"label", label}});
  }
}

void TimesFile::write() const { write_atomically(file_, dump(document_, 2) + '\n'); }

}  // namespace deltatune::custom
