// What the Python package calls for users' kernels. It is private to that package, which ships with the
// library.
#include <algorithm>
#include <cstring>
#include <span>

#include "runtime/api/c/bridge.hpp"
#include "runtime/custom/instance.hpp"
#include "runtime/custom/signature.hpp"
#include "runtime/profile/store.hpp"
#include "runtime/support/destination.hpp"
#include "runtime/support/files.hpp"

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

/// Python holds the knob values as its user gave them, so a config is sent as indices into the knobs' lists.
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
  kernel.size_names = json.at("size_names");
  kernel.compiler_options = json.at("compiler_options");
  for (const auto& [name, place] : json.at("constants").items()) kernel.constants[name] = bytes_at(place);
  if (json.at("knobs").is_null()) return kernel;

  for (const auto& [name, values] : json["knobs"].items()) {
    Knob& knob = kernel.knobs.emplace_back(Knob{name});
    for (const Json& value : values) knob.values.push_back(value_in(value));
  }
  if (!kernel.file.empty() || !kernel.source.empty()) {
    if (read_source(kernel).mentions("grid_size_")) python.say("uses_grid_macros", "");
  }
  kernel.list_valid = [python](std::size_t limit) {
    const auto [data, size] = bytes_at(Json::parse(python.say("list_valid", std::to_string(limit))));
    const auto* first = static_cast<const std::uint64_t*>(data);
    return std::vector(first, first + size / sizeof *first);
  };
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

/// The arrays' locations in memory. Python may read them until it replies.
std::string places_in_memory(const std::vector<std::string>& arrays) {
  Json places = Json::array();
  for (const std::string& array : arrays)
    places.push_back({reinterpret_cast<std::uintptr_t>(array.data()), array.size()});
  return dump(places);
}

Workload workload_in(const Json& json, const Python& python) {
  Workload workload{.repeatable = json.value("repeatable", true)};
  if (json.value("verify", false)) {
    workload.verify = [python](const std::vector<std::string>& arrays) {
      return python.say("arrays", places_in_memory(arrays)) == "true";
    };
  }
  for (const Json& each : json.at("arguments")) {
    workload.arguments.push_back({each.at("kind"), each.at("element"), bytes_at(each.at("data")).size,
                                  copy_of(each.at("data")), copy_of(each.at("answer")), each.at("compared")});
  }
  if (const Json limit = json.value("tolerance", Json()); !limit.is_null())
    workload.tolerance = {limit.at(0), limit.at(1)};
  return workload;
}

Json json_of(const Measurement& measurement, const Kernel& kernel) {
  const auto& [compile, check, timing, search, other] = measurement.overheads;
  return {{"overheads", {compile, check, timing, search, other}},
          {"places", places_of(measurement.config, kernel.knobs)},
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
      .on_warning = python.listener("warning"),
      .on_started = python.listener("started"),
      .seed = json.at("seed"),
      .flush_l2 = json.at("flush_l2")};
  if (const std::string metric = json.at("metric"); !metric.empty()) {
    options.metric = {
        metric, [&](const Config& config, double ms) {
          return Json::parse(python.say("cost", dump({{"config", config}, {"ms", ms}}))).get<double>();
        }};
  }
  // Python writes its cache there afterwards.
  if (!options.keep_results.empty())
    check_outputs({options.keep_results,
                   options.profile.empty() ? user_kernel_profile_path(kernel.name) : options.profile});
  if (const Json& limit = json.at("time_limit_ms"); !limit.is_null())
    options.time_limit = std::chrono::milliseconds(limit.get<std::int64_t>());
  const TuneResult result = tune(kernel, workload_in(json, python), options);
  Json measurements = Json::array();
  for (const Measurement& each : result.measurements) measurements.push_back(json_of(each, kernel));
  return {{"winner", places_of(result.winner, kernel.knobs)},
          {"candidates", result.candidates},
          {"measurements", measurements},
          {"profile", result.profile.string()},
          {"card", result.card},
          {"sm", result.sm},
          {"conditions", result.conditions},
          {"stored_winner", result.stored_winner ? Json(result.stored_winner->describe()) : Json()}};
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

Json run_as_asked(const Kernel& kernel, const Json& json, const Python& python) {
  python.say("arrays",
             places_in_memory(run_once(kernel, workload_in(json, python).arguments, json.at("device"))));
  return nullptr;
}

/// A loaded kernel, and its parameters, which Python has checked the arguments against.
struct Loaded {
  LoadedKernel kernel;
  std::vector<Parameter> parameters = kernel.parameters();
};

Json load_as_asked(const Kernel& kernel, const Json& json, const Python& python, Loaded** handle) {
  *handle = new Loaded{LoadedKernel(
      kernel, {json.at("device"), json.at("profile"), objective_in(json), python.listener("warning"),
               json.at("bundle").get<std::string>(), json.at("metric")})};
  Json parameters = Json::array();
  for (const Parameter& each : (*handle)->parameters) {
    Json suitable = Json::array();
    for (int element = 0; element <= static_cast<int>(Element::other); ++element) {
      if (suits(static_cast<Element>(element), each.element)) suitable.push_back(element);
    }
    parameters.push_back({each.kind, each.value.size, each.element, suitable});
  }
  const LoadedKernel& loaded = (*handle)->kernel;
  return {{"match", loaded.match()},
          {"config", loaded.config()},
          {"size_names", loaded.size_names()},
          {"parameters", parameters}};
}

Json perform(const Json& json, const Python& python, Loaded** handle) {
  const Json& task = json.at("task");
  if (task == "write") {
    write_atomically(json.at("path").get<std::string>(), copy_of(json.at("content")));
    return nullptr;
  }
  if (task == "config_at") return (*handle)->kernel.config_at(json.at("size"));
  const Kernel kernel = kernel_in(json.at("kernel"), python);
  if (task == "tune") return tune_as_asked(kernel, json, python);
  if (task == "run") return run_as_asked(kernel, json, python);
  return task == "load" ? load_as_asked(kernel, json, python, handle) : compile_as_asked(kernel, json);
}

template <class Field>
Field unpack(const char*& packed) {
  Field field{};
  std::memcpy(&field, std::exchange(packed, packed + sizeof field), sizeof field);
  return field;
}

}  // namespace

extern "C" {

/// The request's "task" is "tune", "run", "compile", "write", "load", which sets `*handle`, or "config_at",
/// which reads it. The result goes to the callback.
DELTATUNE_API deltatune_error* deltatune_python_kernel_task(const char* request, Callback callback,
                                                            Loaded** handle) {
  return c::guarded([&] {
    const Python python(callback);
    python.say("result", dump(perform(parse_json(request, "the kernel's description"), python, handle)));
  });
}

/// Each argument of a foreign call costs Python time, so there is one: the handle, the stream, the kernel's
/// arguments, a count of sizes and those sizes, with no padding.
DELTATUNE_API deltatune_error* deltatune_python_kernel_launch(const char* packed) {
  return c::guarded([&] {
    const auto* loaded = static_cast<const Loaded*>(unpack<void*>(packed));
    void* stream = unpack<void*>(packed);
    std::vector<Parameter> arguments = loaded->parameters;
    for (Parameter& argument : arguments)
      argument.value.data = std::exchange(packed, packed + argument.value.size);
    std::vector<std::int64_t> size(unpack<std::uint8_t>(packed));
    for (std::int64_t& each : size) each = unpack<std::int64_t>(packed);
    loaded->kernel.launch_with(stream, arguments, size);
  });
}

DELTATUNE_API void deltatune_python_kernel_free(Loaded* kernel) { delete kernel; }
}

}  // namespace deltatune::custom
