// What the Python package calls for users' kernels. It is private to that package, which ships with the
// library.
#include <algorithm>
#include <span>

#include "runtime/api/c/bridge.hpp"
#include "runtime/custom/instance.hpp"

namespace deltatune::custom {
namespace {

/// Python leaves its answer in `reply`, or nothing to stop the work.
using Callback = void (*)(const char* question, const char* content, const char** reply);

class Python {
 public:
  explicit Python(Callback callback) : callback_(callback) {}

  // NOLINTNEXTLINE(modernize-use-nodiscard): most need no reply.
  std::string_view say(const char* question, const std::string& content) const {
    const char* reply = nullptr;
    callback_(question, content.c_str(), &reply);
    if (reply == nullptr) throw unavailable("Python stopped the work");
    return reply;
  }

  [[nodiscard]] Warn listener(const char* question) const {
    return [*this, question](const std::string& text) { say(question, text); };
  }

 private:
  Callback callback_;
};

/// Python has the values as its user gave them, so a config travels as their places in the knobs' lists.
std::string places_of(const Config& config, const std::vector<Knob>& knobs) {
  std::string places;
  for (std::size_t i = 0; i < knobs.size(); ++i) {
    places += std::to_string(std::ranges::find(knobs[i].values, config.values.at(i).second) -
                             knobs[i].values.begin()) +
              ' ';
  }
  return places;
}

Bytes bytes_at(const Json& place) {
  return {reinterpret_cast<const void*>(place.at(0).get<std::uintptr_t>()), place.at(1)};
}

std::string copy_of(const Json& place) {
  const auto [data, size] = bytes_at(place);
  return size == 0 ? std::string() : std::string(static_cast<const char*>(data), size);
}

Kernel kernel_in(const Json& json, const Python& python) {
  Kernel kernel{json.at("name"), json.at("file").get<std::string>(), json.at("source"), json.at("size")};
  kernel.compiler_options = json.at("compiler_options");
  for (const auto& [name, place] : json.at("constants").items()) kernel.constants[name] = bytes_at(place);
  if (json.at("knobs").is_null()) return kernel;

  for (const auto& [name, values] : json["knobs"].items()) {
    Knob& knob = kernel.knobs.emplace_back(Knob{name});
    for (const Json& value : values) knob.values.push_back(value_in(value));
  }
  const auto ask = [python, knobs = kernel.knobs](const char* question, const Config& config) {
    return python.say(question, places_of(config, knobs));
  };
  kernel.is_valid = [ask](const Config& config) { return ask("is_valid", config) == "true"; };
  kernel.preamble = [ask](const Config& config) {
    return Json::parse(ask("preamble", config)).get<std::string>();
  };
  kernel.launch = [ask](const Config& config) { return Json::parse(ask("launch", config)).get<Launch>(); };
  return kernel;
}

Workload workload_in(const Json& json) {
  Workload workload{.repeatable = json.at("repeatable")};
  for (const Json& each : json.at("arguments")) {
    workload.arguments.push_back({each.at("kind"), each.at("element"), bytes_at(each.at("data")).size,
                                  copy_of(each.at("data")), copy_of(each.at("answer")), each.at("compared")});
  }
  if (const Json& limit = json.at("tolerance"); !limit.is_null())
    workload.tolerance = {limit.at(0), limit.at(1)};
  return workload;
}

Json json_of(const Measurement& measurement, const Kernel& kernel) {
  return {{"places", places_of(measurement.config, kernel.knobs)},
          {"ms", measurement.ms},
          {"rejection", measurement.rejection},
          {"detail", measurement.detail}};
}

Objective objective_in(const Json& json) {
  return json.at("objective") == "energy" ? Objective::energy : Objective::time;
}

Json tune_as_asked(const Kernel& kernel, const Json& json, const Python& python) {
  const auto path = [&](const char* key) { return json.at(key).get<std::string>(); };
  TuneOptions options{
      .device = json.at("device"),
      .objective = objective_in(json),
      .evaluations = json.at("evaluations"),
      .samples = json.at("samples"),
      .again = true,
      .profile = path("profile"),
      .keep_results = path("keep_results"),
      .log = path("log"),
      .html = path("html"),
      .times = path("times"),
      .deadline = std::chrono::milliseconds(json.at("deadline_ms").get<std::int64_t>()),
      .on_measured = [&](const Measurement& each) { python.say("measured", dump(json_of(each, kernel))); },
      .on_warning = python.listener("warning")};
  if (const Json& limit = json.at("time_limit_ms"); !limit.is_null())
    options.time_limit = std::chrono::milliseconds(limit.get<std::int64_t>());
  const TuneResult result = tune(kernel, workload_in(json), options);
  Json measurements = Json::array();
  for (const Measurement& each : result.measurements) measurements.push_back(json_of(each, kernel));
  return {{"winner", places_of(result.winner, kernel.knobs)},
          {"candidates", result.candidates},
          {"measurements", measurements},
          {"profile", result.profile.string()},
          {"card", result.card},
          {"sm", result.sm}};
}

Json compile_as_asked(const Kernel& kernel, const Json& json) {
  Json rows = Json::array();
  for (const Resources& row : compile(kernel, json.at("profile"))) {
    rows.push_back({{"sm", row.sm},
                    {"config", row.config},
                    {"registers", row.registers},
                    {"shared_bytes", row.shared_bytes},
                    {"spill_bytes", row.spill_bytes},
                    {"problem", row.problem}});
  }
  return rows;
}

Json load_as_asked(const Kernel& kernel, const Json& json, const Python& python, LoadedKernel** handle) {
  *handle = new LoadedKernel(
      kernel, {json.at("device"), json.at("profile"), objective_in(json), python.listener("warning")});
  Json parameters = Json::array();
  for (const Parameter& each : (*handle)->parameters()) parameters.push_back({each.kind, each.value.size});
  return {{"match", (*handle)->match()}, {"config", (*handle)->config()}, {"parameters", parameters}};
}

}  // namespace

extern "C" {

/// The request's "task" is "tune", "compile" or "load", which alone sets `*handle`. The result goes to the
/// callback.
DELTATUNE_API deltatune_error* deltatune_python_kernel_task(const char* request, Callback callback,
                                                            LoadedKernel** handle) {
  return c::guarded([&] {
    const Json json = parse_json(request, "the kernel's description");
    const Python python(callback);
    const Kernel kernel = kernel_in(json.at("kernel"), python);
    const Json& task = json.at("task");
    python.say("result", dump(task == "tune"   ? tune_as_asked(kernel, json, python)
                              : task == "load" ? load_as_asked(kernel, json, python, handle)
                                               : compile_as_asked(kernel, json)));
  });
}

DELTATUNE_API deltatune_error* deltatune_python_kernel_launch(const LoadedKernel* kernel, void* stream,
                                                              const Parameter* arguments, std::size_t count) {
  return c::guarded([&] {
    c::required(kernel, "kernel")->launch_with(stream, {arguments, arguments + count});
  });
}

DELTATUNE_API void deltatune_python_kernel_free(LoadedKernel* kernel) { delete kernel; }
}

}  // namespace deltatune::custom
