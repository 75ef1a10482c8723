#include "tuner/run/run.hpp"

#include <algorithm>
#include <ostream>
#include <utility>

#include "runtime/model/id_list.hpp"
#include "runtime/support/errors.hpp"
#include "runtime/support/json.hpp"
#include "runtime/support/text.hpp"

namespace deltatune {
namespace {

constexpr std::size_t max_prompt_bytes = 16 << 20;

struct Prompt {
  std::string origin;  ///< The flag or the file, for messages.
  std::optional<std::string> text;
  std::vector<Token> ids;
};

struct RunResult {
  std::vector<float> logits;
  std::vector<Token> generated;
  std::string text;
};

/// Comes before the model is loaded, so that a slip is reported at once.
Prompt read_prompt(const RunRequest& request) {
  if (request.ids) return {"--ids", {}, parse_ids(*request.ids, "--ids")};
  if (const auto& file = request.ids_file)
    return {*file, {}, parse_ids(read_text(*file, max_prompt_bytes), *file)};
  if (const auto& file = request.prompt_file) return {*file, read_text(*file, max_prompt_bytes)};
  if (request.prompt) return {"--prompt", request.prompt};
  if (request.load_state) return {*request.load_state};
  throw bad_input("there is no prompt; give --prompt, --prompt-file, --ids or --ids-file");
}

/// Names the prompt's origin in whatever bad input `work` finds.
void blaming(const Prompt& prompt, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
    throw bad_input("{}: {}", prompt.origin, error.what());
  }
}

void tokenize_and_check(const Model& model, int saved, Prompt& prompt) {
  if (prompt.text) blaming(prompt, [&] { prompt.ids = model.encode(*prompt.text); });
  const ModelInfo& info = model.info();
  if (std::ssize(prompt.ids) + saved > info.max_positions) {
    throw bad_input("{}: {} tokens are past the model's capacity of {} positions; shorten the prompt",
                    prompt.origin, std::ssize(prompt.ids) + saved, info.max_positions);
  }
  for (const Token id : prompt.ids) {
    if (id < info.vocabulary) continue;
    throw bad_input("{}: token id {} is out of range; this model's ids are 0 to {}", prompt.origin, id,
                    info.vocabulary - 1);
  }
}

Sequence prefill(const Model& model, const RunRequest& request, int saved, const std::vector<Token>& ids) {
  const auto wanted = std::ssize(ids) + saved + request.generate;
  Sequence sequence = model.start(
      {.capacity = static_cast<int>(std::min<std::ptrdiff_t>(wanted, model.info().max_positions))});
  if (request.load_state) sequence.restore(*request.load_state);
  const std::ptrdiff_t slice = request.slice > 0 ? request.slice : std::ssize(ids);
  for (auto start = ids.begin(); start != ids.end();) {
    const auto end = start + std::min(slice, ids.end() - start);
    sequence.append({start, end});
    start = end;
  }
  return sequence;
}

std::string describe(const ModelInfo& info) {
  if (info.device == "cpu") return "Running on the CPU reference.";
  return fmt::format("Running on {}{}; profile: {} ({}), {} of {} entries.", info.device,
                     info.emulated ? " with emulated kernels of an older generation" : "",
                     info.profile.source, info.profile.match, info.profile.entries_used,
                     info.profile.entries_needed);
}

Json to_json(const Model& model, const Prompt& prompt, const RunResult& result) {
  const ModelInfo& info = model.info();
  Json json{{"prompt_ids", prompt.ids}, {"generated_ids", result.generated}};
  if (info.has_tokenizer) json["text"] = result.text;
  if (!result.logits.empty()) json["logits"] = result.logits;
  json["kernels_compiled"] = model.kernels_compiled();
  json["emulated"] = info.emulated;
  json["profile"] = {{"source", info.profile.source},
                     {"match", info.profile.match},
                     {"entries_used", info.profile.entries_used},
                     {"entries_needed", info.profile.entries_needed}};
  return json;
}

}  // namespace

void run_model(const RunRequest& request, std::ostream& out, std::ostream& notes) {
  Prompt prompt = read_prompt(request);
  if (prompt.text == "") throw bad_input("{}: the prompt is empty; give some text", prompt.origin);
  if (request.prompt_file && prompt.text->find("\r\n") != std::string::npos && request.load.on_warning) {
    request.load.on_warning(fmt::format(
        "{} has CRLF line ends, which give other tokens than LF; if that is not meant, save it with LF",
        prompt.origin));
  }
  const int saved = request.load_state ? saved_length(*request.load_state) : 0;
  const Model model(request.model, request.load);
  tokenize_and_check(model, saved, prompt);
  if (!request.json) notes << describe(model.info()) << '\n';

  Sequence sequence = prefill(model, request, saved, prompt.ids);
  RunResult result;
  if (request.logits) result.logits = sequence.logits();

  const bool show_text = model.info().has_tokenizer && !request.ids && !request.ids_file;
  const char* separator = "";
  result.generated =
      sequence.generate(request.generate, request.sampling, [&](Token id, std::string_view text) {
        result.text += text;
        if (request.json) return true;
        out << (show_text ? std::string(text) : std::exchange(separator, ",") + std::to_string(id))
            << std::flush;
        return out.good();
      });
  if (!request.json && !result.generated.empty()) out << '\n';
  if (std::ssize(result.generated) < request.generate && sequence.length() == model.info().max_positions) {
    notes << "Stopped at the model's last position.\n";
  }
  if (request.save_state) sequence.save(*request.save_state);

  if (request.json) {
    out << to_json(model, prompt, result).dump() << '\n';
  } else {
    for (const float logit : result.logits) out << fmt::format("{}\n", logit);
  }
}

}  // namespace deltatune
