#pragma once

#include <nlohmann/json.hpp>

#include <string>

#include "tuner/measure/trial.hpp"

namespace deltatune {

/// A request or a notice: an array of its kind and its content, on one line.
using Message = nlohmann::json;

enum class Request { info, candidates, compile_ahead, trial };
enum class Notice { reply, error, warning, step, compile_begun, compile_ended };

template <class Kind>
std::string encode(Kind kind, const Message& content) {
  return Message::array({kind, content}).dump(-1, ' ', false, Message::error_handler_t::replace);
}

inline void to_json(Message& json, Fault fault) { json = name_of(fault); }

inline void from_json(const Message& json, Fault& fault) {
  fault = Fault::timed_out;
  while (fault != Fault::none && json != name_of(fault)) fault = Fault(static_cast<int>(fault) - 1);
}

// A journal's ids are hashes of this text, so a plain key keeps the text that it always had.
inline void to_json(Message& json, const Key& key) {
  json = {{"operation", key.operation}, {"tokens", key.tokens}, {"context", key.context}};
  if (key.part != Part()) json["task"] = name_of(key.task());
  if (key.sequences > 1) json["sequences"] = key.sequences;
}

inline void from_json(const Message& json, Key& key) {
  key = {json.at("operation"), json.at("tokens"), json.at("context")};
  if (json.contains("task")) key.part = parse_task(json.at("task").get<std::string>()).value().part;
  key.sequences = json.value("sequences", 1);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, sm, shared_bytes, multiprocessors, has_tensor_cores)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, name, sm, target, emulated, total_memory, l2_bytes, driver,
                                   compiler, cublas)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Choice, variant, knobs, algorithm)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, choice, source_hash)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Subject, key, whole_model)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, task, subject, entrants, best_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, stage, entrant)

// Journals hold these, so a change here is a new format.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, fault, culprit, detail, error, samples, disturbance)

}  // namespace deltatune
