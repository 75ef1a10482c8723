#include "deltatune/model.hpp"

#include <future>

#include "runtime/api/drafting.hpp"
#include "runtime/api/gpu_backend.hpp"
#include "runtime/api/inputs.hpp"
#include "runtime/api/running_sequence.hpp"
#include "runtime/chat/prompt.hpp"
#include "runtime/cuda/open.hpp"
#include "runtime/model/mtp.hpp"
#include "runtime/ops/settings.hpp"
#include "runtime/profile/store.hpp"
#include "runtime/reference/cpu_backend.hpp"
#include "runtime/support/errors.hpp"

namespace deltatune {
namespace {

constexpr int usual_capacity = 8192;

/// The part of loading that needs no device, and so runs beside the rest.
TokenizerFiles read_tokenizer_files(const Checkpoint& checkpoint, LoadedModel& model) {
  TokenizerFiles side = checkpoint.read_tokenizer_files();
  Vocabulary& vocab = model.vocab;
  vocab.token_count = checkpoint.shape.vocabulary;
  vocab.end_tokens = checkpoint.end_tokens;
  vocab.end_tokens.insert(vocab.end_tokens.end(), side.end_tokens.begin(), side.end_tokens.end());
  vocab.tokenizer = side.tokenizer;
  if (vocab.tokenizer) {
    vocab.turns = chat::TurnFinder(*vocab.tokenizer);
    vocab.token_count = std::min(vocab.token_count, vocab.tokenizer->token_count());
    for (const char* end : {"<|endoftext|>", "<|im_end|>"}) {
      if (const auto token = vocab.tokenizer->find(end)) vocab.end_tokens.push_back(*token);
    }
  }
  return side;
}

void set_aside_gpu_options(const LoadOptions& options) {
  const auto ignored = [&](bool given, const char* what) {
    if (given) options.on_warning(fmt::format("{} no effect on the CPU", what));
  };
  const bool names_profile = !options.profile.empty() && options.profile != "none";
  if (names_profile) read_profile(options.profile);  // So that a broken one shows without a GPU too.
  ignored(names_profile, "a profile has");
  ignored(!std::ranges::all_of(options.settings, sets_kv_bits), "knob settings have");
  ignored(options.arch != 0, "an emulated generation has");
  ignored(!options.bundle.empty(), "a bundle has");
}

/// Unless the user has set a bound, cached prefixes leave a quarter of the free card to the application.
PrefixCache::Limits prefix_limits(const LoadedModel& model, const LoadOptions& options) {
  const std::size_t of_the_host = physical_memory() / 8;
  if (!model.device) return {.device = std::min(of_the_host, memory_limit_of(options.max_memory_mib))};
  const std::size_t free = model.device->free_memory();
  return {.device = options.max_memory_mib > 0 ? free : free / 4 * 3, .host = of_the_host};
}

std::int64_t token_capacity(const LoadedModel& model, const LoadOptions& options) {
  const MemoryInfo& needs = model.info.memory;
  const std::size_t room =
      model.device
          ? model.device->free_memory() + model.backend->pool().bytes_held() + model.backend->spare_bytes()
          : std::min(physical_memory(), memory_limit_of(options.max_memory_mib));
  const std::size_t taken = needs.per_sequence + (model.device ? 0 : needs.weights);
  return static_cast<std::int64_t>((room - std::min(room, taken)) /
                                   std::max<std::size_t>(needs.per_token, 1));
}

std::unique_ptr<Device> open_device(const LoadOptions& options) {
  return open_cuda_device({.index = options.device,
                           .arch = options.arch == 0 ? std::nullopt : std::optional(options.arch),
                           .bundle = options.bundle,
                           .warn = options.on_warning,
                           .memory_limit = memory_limit_of(options.max_memory_mib)});
}

ModelInfo describe(const LoadedModel& model, ProfileInfo profile) {
  const MemoryNeeds memory = model.backend->memory();
  std::vector<std::string> drafters;
  for (const DrafterKind drafter : all_drafters) {
    if (model.drafts.uses(drafter)) drafters.emplace_back(name_of(drafter));
  }
  return {.vocabulary = model.shape.vocabulary,
          .hidden_size = model.shape.hidden,
          .max_positions = model.shape.max_positions,
          .has_tokenizer = model.vocab.tokenizer.has_value(),
          .device = model.device ? model.device->info().name : "cpu",
          .emulated = model.device && model.device->info().emulated,
          .profile = std::move(profile),
          .memory = {memory.weights, memory.scratch, memory.per_sequence, memory.per_token},
          .drafters = std::move(drafters)};
}

std::shared_ptr<const LoadedModel> load(const std::filesystem::path& path, LoadOptions options) {
  if (options.device < cpu)
    throw bad_input("there is no device {}; give a card's index, or cpu", options.device);
  if (options.max_memory_mib < 0)
    throw bad_input("max_memory_mib is {}; give a number of MiB, or 0 for no bound", options.max_memory_mib);
  if (!options.on_warning) options.on_warning = [](const std::string& /*message*/) {};
  const chat::Format* format =
      options.chat_format.empty() ? nullptr : &chat::format_named(options.chat_format);

  const Checkpoint checkpoint = with_block_for(options, open_checkpoint(path.string()), path.string());
  for (const std::string& warning : checkpoint.warnings) options.on_warning(warning);
  auto model = make_process_local<LoadedModel>();
  model->shape = checkpoint.shape;
  model->fingerprint = std::make_unique<Fingerprint>(checkpoint);
  for (const std::filesystem::path& file :
       input_files(path.string(), options.profile, options.bundle, options.draft_model))
    model->input_files.push_back(std::filesystem::absolute(file));
  const auto tokenizer_files =
      std::async(std::launch::async, [&] { return read_tokenizer_files(checkpoint, *model); }).share();
  const auto token_count = [&] {
    tokenizer_files.get();
    return model->vocab.token_count;
  };

  ProfileInfo profile;
  if (options.device == cpu) {
    set_aside_gpu_options(options);
    model->drafts = DraftOption::parse(options.draft).fixed_policy();
    model->backend =
        make_cpu_backend(model->drafts.uses(DrafterKind::mtp) ? checkpoint : without_mtp_block(checkpoint),
                         token_count(), memory_limit_of(options.max_memory_mib), kv_bits(options.settings));
  } else {
    model->device = open_device(options);
    GpuBackend gpu = make_gpu_backend(*model->device, checkpoint, options, token_count);
    model->backend = std::move(gpu.backend);
    model->drafts = std::move(gpu.drafts);
    profile = std::move(gpu.profile);
  }
  model->prefixes = std::make_unique<PrefixCache>(model->backend->pool(), prefix_limits(*model, options));
  for (const std::string& warning : tokenizer_files.get().warnings) options.on_warning(warning);
  model->chat = std::make_unique<ChatSettings>(tokenizer_files.get().chat_template, format,
                                               checkpoint.chat_sampling, options.on_warning);
  model->info = describe(*model, std::move(profile));
  model->token_capacity = token_capacity(*model, options);
  return model;
}

}  // namespace

const Tokenizer& LoadedModel::tokenizer() const {
  if (!vocab.tokenizer) {
    throw bad_input(
        "the model has no tokenizer; work with token ids, or use a GGUF file that holds one or safetensors "
        "with a tokenizer.json");
  }
  return *vocab.tokenizer;
}

void LoadedModel::check_ids(Ids tokens) const {
  for (const Token token : tokens) {
    if (token < 0 || token >= shape.vocabulary) {
      throw bad_input("token id {} is out of range; this model's ids are 0 to {}", token,
                      shape.vocabulary - 1);
    }
  }
}

void LoadedModel::check_prompt(Ids tokens, int length) const {
  process.refuse_if_inherited();
  if (tokens.empty()) throw bad_input("the prompt is empty; give at least one token");
  if (std::ssize(tokens) > shape.max_positions - length) {
    throw bad_input("{} tokens are past the model's capacity of {} positions; give fewer",
                    std::ssize(tokens) + length, shape.max_positions);
  }
  check_ids(tokens);
}

Model::Model(const std::filesystem::path& path, const LoadOptions& options) : loaded_(load(path, options)) {}

const ModelInfo& Model::info() const { return loaded_->info; }

ExpertStatistics Model::expert_statistics() const { return loaded_->backend->expert_statistics(); }

int Model::kernels_compiled() const { return loaded_->device ? loaded_->device->kernels_compiled() : 0; }

Sequence Model::start(const SequenceOptions& options) const {
  loaded_->process.refuse_if_inherited();
  const int most = loaded_->shape.max_positions;
  if (options.capacity < 0 || options.capacity > most) {
    throw bad_input("a capacity of {} tokens is out of range; this model takes 1 to {}", options.capacity,
                    most);
  }
  const int capacity = options.capacity == 0 ? std::min(usual_capacity, most) : options.capacity;
  return Sequence(std::make_unique<RunningSequence>(
      RunningSequence{loaded_, loaded_->backend->start(capacity, options.stream), capacity}));
}

std::vector<Token> Model::encode(std::string_view text) const { return loaded_->tokenizer().encode(text); }

std::string Model::decode(const std::vector<Token>& tokens) const {
  loaded_->check_ids(tokens);
  return loaded_->tokenizer().decode(tokens);
}

std::string Model::token_bytes(Token token) const {
  loaded_->check_ids({&token, 1});
  return std::string(loaded_->tokenizer().bytes_of(token));
}

std::vector<Token> Model::encode_literal(std::string_view text) const {
  return loaded_->tokenizer().encode_literal(text);
}

std::vector<Token> Model::encode_chat(std::string_view messages, Thinking thinking) const {
  const chat::Chat chat = chat::parse_chat(messages);
  const Tokenizer& tokenizer = loaded_->tokenizer();
  return chat::format_prompt(chat, loaded_->chat->format(), loaded_->chat->thinks(thinking, chat))
      .encode(tokenizer);
}

Decoding Model::chat_decoding(Thinking thinking) const {
  return loaded_->chat->decoding(loaded_->chat->thinks(thinking));
}

bool Model::is_end_token(Token token) const { return loaded_->vocab.is_end_token(token); }

}  // namespace deltatune
