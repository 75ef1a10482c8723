// Attention as two cuBLAS GEMMs with a softmax between them, for one block of query tokens and one window of
// keys at a time, so that the scores and the dense copy of the keys take the same scratch at any context.
#include <algorithm>

#include "runtime/ops/attention/attention.hpp"

namespace deltatune {
namespace {

constexpr int key_window = 4096;

class CublasAttention : public Variant {
 public:
  [[nodiscard]] std::string_view name() const override { return "cublas"; }
  [[nodiscard]] Fit fit(const Problem& /*problem*/) const override { return Fit::usable; }
  [[nodiscard]] bool capturable() const override { return false; }

  [[nodiscard]] std::vector<Knob> knobs(const Problem& /*problem*/) const override {
    return {{"query_block_tokens", {64, 128, 256, 512, 1024}, 256}};
  }

  [[nodiscard]] bool promising(const Problem& problem, const Knobs& knobs) const override {
    const int block = value_of(knobs, "query_block_tokens");
    return block <= std::max(64, problem.key.tokens) && 32 * block >= problem.key.tokens;
  }

  void launch(Call call) const override {
    const auto& operands = std::get<AttentionOperands>(call.operands);
    Problem alone = call.problem;
    alone.key.sequences = 1;
    for (std::size_t i = 0; i < operands.infos.size(); ++i) {
      AttentionOperands own = operands;
      own.mixer.infos += i;
      attend({call.queue, call.scratch, alone, call.choice, own}, operands.infos[i]);
    }
  }

 private:
  static void attend(Call call, const kernels::SequenceInfo& info) {
    const kernels::AttentionHeads heads = attention_heads(call.problem);
    const int block = std::min(call.knob("query_block_tokens"), call.rows());
    kernels::WindowSoftmax::Params window{prepare_queries(call)};
    take_partials(call, window.mixer, 1);
    auto* scores = call.take<float>(std::size_t{1} * block * heads.queries, key_window);
    window.scores = scores;
    window.weights = call.take<Half>(std::size_t{1} * block * heads.queries, key_window);
    Half* dense = call.take<Half>(std::size_t{2} * heads.kv * key_window, kernels::attention_dim);

    const auto keys_up_to = [&](int end) {
      return std::min(key_window, round_up(end - window.first_key, kernels::vector_size));
    };
    for (window.first_key = 0; window.first_key < info.position + info.tokens;
         window.first_key += key_window) {
      const kernels::GatherWindow::Params gathered{window.mixer, dense, window.first_key,
                                                   keys_up_to(info.position + info.tokens)};
      call.queue.launch(kernels::GatherWindow{heads},
                        {ceil_div(gathered.keys, kernels::GatherWindow::warps), heads.kv}, gathered);
      for (int first = 0; first < info.tokens; first += block) {
        const int tokens = std::min(block, info.tokens - first);
        if (info.position + first + tokens <= window.first_key) continue;
        window.first_row = first * heads.group();
        window.rows = tokens * heads.group();
        window.keys = keys_up_to(info.position + first + tokens);
        attend_window(call, gathered, window, scores);
      }
    }
    merge_partials(call, window.mixer, 1);
  }

  static void attend_window(Call& call, const kernels::GatherWindow::Params& gathered,
                            const kernels::WindowSoftmax::Params& window, float* scores) {
    constexpr std::int64_t dim = kernels::attention_dim;
    const kernels::AttentionHeads heads = attention_heads(call.problem);
    const kernels::AttentionMixer& mixer = window.mixer;
    const std::int64_t head_of_cache = gathered.keys * dim;
    const std::int64_t head_of_rows = mixer.query_rows * dim;
    const std::int64_t head_of_scores = std::int64_t{window.rows} * window.keys;
    const Half* keys = gathered.dense;

    call.queue.multiply({.m = window.rows,
                         .n = window.keys,
                         .k = dim,
                         .a = {mixer.queries + window.first_row * dim, dim, head_of_rows},
                         .b = {keys, dim, head_of_cache},
                         .out = {scores, window.keys, head_of_scores},
                         .batches = heads.kv});
    call.queue.launch(kernels::WindowSoftmax{heads},
                      {ceil_div(window.rows, kernels::WindowSoftmax::warps), heads.kv}, window);
    call.queue.multiply({.m = window.rows,
                         .n = dim,
                         .k = window.keys,
                         .a = {window.weights, window.keys, head_of_scores},
                         .b = {keys + heads.kv * head_of_cache, dim, head_of_cache},
                         .out = {mixer.partial_sums + window.first_row * dim, dim, head_of_rows},
                         .accumulate = window.first_key > 0,
                         .b_is_k_by_n = true,
                         .batches = heads.kv});
  }
};

}  // namespace

VariantPointer cublas_attention() { return std::make_unique<CublasAttention>(); }

}  // namespace deltatune
