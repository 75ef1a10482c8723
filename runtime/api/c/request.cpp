// The request call whose options, events and result are JSON, so that they can grow.
#include <array>
#include <charconv>
#include <limits>

#include "runtime/api/c/bridge.hpp"
#include "runtime/api/running_scheduler.hpp"
#include "runtime/chat/request_fields.hpp"

namespace deltatune::c {
namespace {

using chat::Field;

constexpr auto stop_reason_names =
    std::to_array<const char*>({"end_token", "capacity", "limit", "callback", "cancelled", "stop_string"});

Json parse_request_options(std::string_view json) {
  return chat::parse_options(json, {"messages",
                                    "thinking",
                                    "max_tokens",
                                    "stop",
                                    "temperature",
                                    "top_k",
                                    "top_p",
                                    "min_p",
                                    "seed",
                                    "repetition_penalty",
                                    "presence_penalty",
                                    "frequency_penalty",
                                    "logit_bias",
                                    "allowed_tokens",
                                    "top_log_probabilities",
                                    "ignore_end_tokens",
                                    "prompt_logits",
                                    "stop_in_reasoning",
                                    "constraint",
                                    "cache_salt",
                                    "tag"});
}

std::map<Token, float> read_logit_bias(const Field& given) {
  if (!given) return {};
  if (!given.value->is_object()) throw given.refusal(R"(give an object such as {"7": 1.5, "8": "-inf"})");
  std::map<Token, float> biases;
  for (const auto& [key, value] : given.value->get_ref<const Json::object_t&>()) {
    const Field bias{&value, Field{nullptr, given.path}.at(key).path};
    Token token = 0;
    const char* end = key.data() + key.size();
    if (const auto [stop, error] = std::from_chars(key.data(), end, token);
        error != std::errc() || stop != end)
      throw bias.refusal("its key must be a token id");
    const float amount =
        bias.is("-inf") ? -std::numeric_limits<float>::infinity() : chat::read_real(bias).value_or(0);
    if (!biases.emplace(token, amount).second) throw bad_input("token {} has two biases; give it one", token);
  }
  return biases;
}

std::shared_ptr<Constraint> read_constraint(const Field& given) {
  const std::optional<int> number = chat::read_count(given.at("constraint"));
  return number ? take_constraint(*number) : nullptr;
}

/// Those that mean the same with and without messages.
void add_common_options(CompletionOptions& options, const Field& given) {
  const auto is_set = [&](const char* key) { return given.at(key) && given.at(key).boolean(); };
  Decoding& decoding = options.decoding;
  decoding.logit_bias = read_logit_bias(given.at("logit_bias"));
  const Field allowed = given.at("allowed_tokens");
  decoding.allowed_tokens = chat::read_ids(allowed);
  if (allowed && decoding.allowed_tokens.empty()) throw allowed.refusal("give at least one, or null for all");
  decoding.top_log_probabilities = chat::read_count(given.at("top_log_probabilities")).value_or(0);
  options.ignore_end_tokens = is_set("ignore_end_tokens");
  options.prompt_logits = is_set("prompt_logits");
  if (const Field salt = given.at("cache_salt")) options.cache_salt = salt.string();
}

std::string dumped(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void add_token(Json& event, const GeneratedToken& next) {
  event["token"] = next.token;
  if (next.likeliest.empty()) return;
  event["log_probability"] = next.log_probability;
  for (const auto& [token, log_probability] : next.likeliest)
    event["likeliest"].push_back({{"token", token}, {"log_probability", log_probability}});
}

/// `parts` is a Reply or a ReplyDelta.
void add_parts(Json& json, const auto& parts) {
  json["reasoning"] = parts.reasoning;
  json["content"] = parts.content;
  Json& calls = json["tool_calls"] = Json::array();
  for (const auto& [name, arguments] : parts.tool_calls)
    calls.push_back({{"name", name}, {"arguments", arguments}});
}

struct EventCallback {
  bool operator()(Json event) const {
    if (tag) event["tag"] = *tag;
    const std::string text = dumped(event);
    return function(text.c_str(), text.size(), context);
  }

  deltatune_on_event function;
  void* context;
  std::optional<int> tag;
};

deltatune_request submit_prompt(RunningScheduler& scheduler, std::vector<Token> prompt, const Field& given,
                                EventCallback on_event) {
  for (const Field& field : {given.at("thinking"), given.at("stop_in_reasoning")}) {
    if (field) throw field.refusal("that goes only with `messages`");
  }
  CompletionOptions options{.decoding = chat::read_decoding(given).over({}),
                            .stop_strings = chat::read_stop_strings(given.at("stop")),
                            .constraint = read_constraint(given)};
  options.max_tokens = chat::read_count(given.at("max_tokens")).value_or(options.max_tokens);
  add_common_options(options, given);
  if (on_event.function != nullptr) {
    options.on_token = [on_event](const GeneratedToken& next) {
      Json event;
      add_token(event, next);
      event["text"] = next.text;
      return on_event(std::move(event));
    };
  }
  const std::size_t prompt_tokens = prompt.size();
  return {scheduler.submit(std::move(prompt), std::move(options)), prompt_tokens};
}

ChatRequest read_chat_request(const LoadedModel& model, std::vector<Token> rendered, const Field& given) {
  const chat::Chat chat = chat::read_chat(*given.at("messages").value);
  ReplyOptions options{.stop_strings = chat::read_stop_strings(given.at("stop")),
                       .constraint = read_constraint(given)};
  if (const Field stops = given.at("stop_in_reasoning")) options.stop_in_reasoning = stops.boolean();
  options.max_tokens = chat::read_count(given.at("max_tokens")).value_or(options.max_tokens);
  if (const Field thinking = given.at("thinking"))
    options.thinking = thinking.boolean() ? Thinking::on : Thinking::off;
  options.decoding =
      model.chat->decoding(model.chat->thinks(options.thinking, chat), chat::read_decoding(given));
  ChatRequest request = make_chat_request(
      model, chat, options, rendered.empty() ? std::nullopt : std::optional(std::move(rendered)));
  add_common_options(request.options, given);
  return request;
}

deltatune_request submit_messages(RunningScheduler& scheduler, ChatRequest request, EventCallback on_event) {
  const auto on_delta = [on_event](const GeneratedToken* next, const ReplyDelta& delta) {
    if (on_event.function == nullptr) return true;
    Json event;
    if (next != nullptr) add_token(event, *next);
    add_parts(event, delta);
    for (const auto& [name, arguments, completes] : delta.call_deltas)
      event["call_deltas"].push_back({{"name", name}, {"arguments", arguments}, {"completes", completes}});
    return on_event(std::move(event));
  };
  const std::size_t prompt_tokens = request.prompt.size();
  std::shared_ptr<const ReplyBuilder> builder = request.builder;
  return {scheduler.submit(std::move(request), on_delta), prompt_tokens, std::move(builder)};
}

Json wait_for_result(const deltatune_request& handle) {
  Completion completion = handle.request.wait();
  const auto name_of = [](StopReason reason) { return stop_reason_names.at(static_cast<int>(reason)); };
  Json result{{"stop_reason", name_of(completion.stop_reason)},
              {"tokens", completion.tokens},
              {"prompt_tokens", handle.prompt_tokens},
              {"cached_tokens", completion.cached_tokens},
              {"passes", completion.passes},
              {"drafts_proposed", completion.drafts_proposed},
              {"drafts_accepted", completion.drafts_accepted}};
  if (handle.builder) {
    const Reply reply = handle.builder->reply(std::move(completion));
    result["stop_reason"] = name_of(reply.stop_reason);
    add_parts(result, reply);
    if (handle.builder->met_stop_string()) result["stop_string"] = handle.builder->stop_string();
  } else {
    result["text"] = completion.text;
  }
  return result;
}

Json statistics_json(const SchedulerStatistics& given) {
  return {{"running", given.running},
          {"waiting", given.waiting},
          {"finished", given.finished},
          {"prompt_tokens", given.prompt_tokens},
          {"cached_tokens", given.cached_tokens},
          {"generated_tokens", given.generated_tokens},
          {"preemptions", given.preemptions},
          {"memory_in_use", given.memory_in_use},
          {"tokens_in_prefix_cache", given.tokens_in_prefix_cache},
          {"token_capacity", given.token_capacity},
          {"passes", given.passes},
          {"drafts_proposed", given.drafts_proposed},
          {"drafts_accepted", given.drafts_accepted},
          {"experts", given.experts.experts},
          {"experts_on_card", given.experts.on_card},
          {"expert_hits", given.experts.hits},
          {"expert_misses", given.experts.misses}};
}

}  // namespace
}  // namespace deltatune::c

using namespace deltatune;
using namespace deltatune::c;

deltatune_error* deltatune_submit_json(deltatune_scheduler* scheduler, const int32_t* prompt, size_t count,
                                       const char* options, size_t size, deltatune_on_event on_event,
                                       void* context, deltatune_request** request) {
  return create(request, "request", [&] {
    RunningScheduler& running = RunningScheduler::of(required(scheduler, "scheduler")->scheduler);
    const Json document = parse_request_options({required(options, "options"), size});
    const chat::Field given{&document};
    std::vector<Token> ids = tokens_in(prompt, count, "prompt");
    const EventCallback callback{on_event, context, chat::read_count(given.at("tag"))};
    deltatune_request handle =
        given.at("messages")
            ? submit_messages(running, read_chat_request(*running.model, std::move(ids), given), callback)
            : submit_prompt(running, std::move(ids), given, callback);
    if (callback.tag && on_event != nullptr)
      handle.request.when_ended([callback] { callback({{"ended", true}}); });
    return handle;
  });
}

deltatune_error* deltatune_wait_json(const deltatune_request* request, char* text, size_t room,
                                     size_t* needed) {
  return guarded([&] {
    offer(dumped(wait_for_result(*required(request, "request"))) + '\0', text, "text", room, needed);
  });
}

deltatune_error* deltatune_scheduler_statistics(const deltatune_scheduler* scheduler, char* text, size_t room,
                                                size_t* needed) {
  return guarded([&] {
    const Json statistics = statistics_json(required(scheduler, "scheduler")->scheduler.statistics());
    offer(dumped(statistics) + '\0', text, "text", room, needed);
  });
}
