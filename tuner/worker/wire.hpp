#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "runtime/device/device.hpp"
#include "tuner/measure/trial.hpp"

namespace deltatune {

/// A request or a notice: an array of its kind and its content, on one line.
using Message = nlohmann::json;

enum class Request { info, question, compile_ahead, trial, has_energy_counter };
enum class Notice { reply, error, warning, step, compile_begun, compile_ended };

template <class Kind>
std::string encode(Kind kind, const Message& content) {
  return Message::array({kind, content}).dump(-1, ' ', false, Message::error_handler_t::replace);
}

template <class Content>
Content decode(const std::string& text) {
  return Message::parse(text).get<Content>();
}

inline void to_json(Message& json, Fault fault) { json = name_of(fault); }

inline void from_json(const Message& json, Fault& fault) {
  fault = Fault::out_of_bounds;
  while (fault != Fault::none && json != name_of(fault)) fault = Fault(static_cast<int>(fault) - 1);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, sm, shared_bytes, multiprocessors, has_tensor_cores)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, name, sm, target, emulated, total_memory, l2_bytes, driver,
                                   compiler, cublas)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Subject, description, end_to_end)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Lookahead, subject, trial_config)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, task, subject, trial_configs, best_ms, samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkerActivity, stage, trial_config)

// Journals hold these, so a field may be added but never changed.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Load, megahertz, watts)

inline void to_json(Message& json, const Report& report) {
  json = {{"fault", report.fault}, {"culprit", report.culprit},        {"detail", report.detail},
          {"error", report.error}, {"samples", report.samples},        {"disturbance", report.disturbance},
          {"loads", report.loads}, {"millijoules", report.millijoules}};
}

inline void from_json(const Message& json, Report& report) {
  report = {json.at("fault"),
            json.at("culprit"),
            json.at("detail"),
            json.at("error"),
            json.at("samples"),
            json.at("disturbance"),
            json.value("loads", Message::array()),
            json.value("millijoules", Message::array())};
}

}  // namespace deltatune
