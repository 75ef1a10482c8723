#include "runtime/ops/deltanet/deltanet.hpp"

namespace deltatune {
namespace {

int sequence_rows(const Call& call) { return round_up(call.rows(), kernels::largest_chunk); }

}  // namespace

kernels::DeltaMixer convolve(Call& call) {
  auto mixer = std::get<kernels::DeltaMixer>(call.operands);
  mixer.sequence_rows = sequence_rows(call);
  if (mixer.projected == nullptr) return mixer;
  const kernels::DeltaHeads heads = delta_heads(call.problem.shape);
  const int rows = call.sequences() * mixer.sequence_rows;
  const bool only_seams = mixer.normalised != nullptr;
  if (!only_seams) mixer.normalised = call.take<Half>(rows, heads.channels());
  mixer.gates = call.take<kernels::Gates>(rows, heads.values);

  // Longer runs read fewer rows twice, shorter ones give a short prompt more threads.
  const int run = rows <= 256 && call.sequences() == 1 ? 4 : 8;
  const auto kernel = only_seams ? kernels::Convolve{heads, kernels::Seams::tokens, kernels::Seams::spacing}
                                 : kernels::Convolve{heads, run, run};
  const int channels_per_block = kernels::Convolve::threads() * kernels::vector_size;
  call.queue.launch(kernel,
                    {ceil_div(heads.channels(), channels_per_block),
                     ceil_div(mixer.sequence_rows, kernel.spacing), call.sequences()},
                    mixer);
  return mixer;
}

void apply_gated_norm(Call& call, const kernels::DeltaMixer& mixer) {
  if (mixer.projected == nullptr) return;
  const kernels::GatedNorm kernel{delta_heads(call.problem.shape)};
  const int vectors = call.rows() * (kernel.heads.out_width() / kernels::vector_size);
  call.queue.launch(kernel, {ceil_div(vectors, kernels::GatedNorm::threads()), 1, call.sequences()}, mixer);
}

kernels::ChunkRecords take_chunk_records(Call& call, int chunk) {
  const int records = call.sequences() * sequence_rows(call) / chunk * call.problem.shape.value_heads;
  const int width = 2 * chunk;
  return {call.take<Half>(std::size_t{1} * records * chunk, width), call.take<float>(records, width)};
}

}  // namespace deltatune
