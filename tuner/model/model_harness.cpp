#include "tuner/model/model_harness.hpp"

#include "tuner/worker/wire.hpp"

namespace deltatune {

// A journal's ids are hashes of this text, so a plain key or subject keeps the text that it always had.
void to_json(Message& json, const Key& key) {
  json = {{"operation", key.operation}, {"tokens", key.tokens}, {"context", key.context}};
  if (key.part != Part()) json["task"] = name_of(key.task());
  if (key.sequences > 1) json["sequences"] = key.sequences;
}

void from_json(const Message& json, Key& key) {
  key = {json.at("operation"), json.at("tokens"), json.at("context")};
  if (json.contains("task")) key.part = parse_task(json.at("task").get<std::string>()).value().part;
  key.sequences = json.value("sequences", 1);
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Choice, variant, knobs, algorithm)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RoundKind, sequences, drafter, depth)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Candidate, choice, source_hash)

void to_json(Message& json, const ModelSubject& subject) {
  json = {{"key", subject.key}, {"whole_model", subject.whole_model}};
  if (subject.in_layer) json["in_layer"] = true;
  if (subject.drafts) json["drafts"] = true;
  if (!subject.baseline.empty()) json["baseline"] = subject.baseline;
}

void from_json(const Message& json, ModelSubject& subject) {
  subject = {json.at("key"), json.at("whole_model"), json.value("in_layer", false),
             json.value("baseline", TunedChoices()), json.value("drafts", false)};
}

PassSize pass_of(const Key& key) {
  if (key.operation == Operation::head && key.tokens > 1) return {1, typical_context(1, 0), "", key.tokens};
  return {key.tokens, key.sequences > 1 ? typical_context(key.tokens, key.context) : key.context, "",
          key.sequences};
}

Subject as_subject(const ModelSubject& subject) { return {Message(subject).dump(), subject.whole_model}; }
TrialConfig as_trial_config(const TunedChoices& choices) { return Message(choices).dump(); }
TrialConfig round_config(const RoundKind& round) { return Message(round).dump(); }
RoundKind round_in(const TrialConfig& trial_config) { return decode<RoundKind>(trial_config); }

Description ask_for_candidates(const Key& key) { return Message(key).dump(); }
std::vector<Candidate> candidates_in(const Description& answer) {
  return decode<std::vector<Candidate>>(answer);
}

Outcome ModelExperiment::check(const TrialConfig& trial_config) {
  return check_choices(decode<TunedChoices>(trial_config));
}
Stopwatch ModelExperiment::stopwatch(const TrialConfig& trial_config, int /*samples_in_a_row*/) {
  return time_choices(decode<TunedChoices>(trial_config));
}

Description ModelHarness::answer(const Description& question) {
  return Message(candidates(decode<Key>(question))).dump();
}

std::vector<Compilation> ModelHarness::compilations(const Subject& subject, const TrialConfig& trial_config) {
  std::vector<Compilation> all;
  for (const KernelSpec& kernel :
       kernels(decode<ModelSubject>(subject.description), decode<TunedChoices>(trial_config))) {
    all.push_back({kernel.label(), [this, kernel] { compile(kernel); }});
  }
  return all;
}

std::unique_ptr<Experiment> ModelHarness::set_up(const Subject& subject) {
  const auto wanted = decode<ModelSubject>(subject.description);
  return wanted.drafts ? prepare_rounds(wanted) : prepare(wanted);
}

}  // namespace deltatune
