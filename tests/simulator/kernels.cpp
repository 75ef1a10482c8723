// One instance of every kernel on the twins, so that the host compiler's warnings and clang-tidy see them
// all.
#include "kernels/attention/block_attention.cuh"
#include "kernels/attention/flash_mma.cuh"
#include "kernels/attention/flash_wgmma.cuh"
#include "kernels/attention/merge.cuh"
#include "kernels/attention/rotate.cuh"
#include "kernels/attention/row_attention.cuh"
#include "kernels/attention/scalar_attention.cuh"
#include "kernels/attention/window_softmax.cuh"
#include "kernels/deltanet/block_scan.cuh"
#include "kernels/deltanet/block_solve.cuh"
#include "kernels/deltanet/chain.cuh"
#include "kernels/deltanet/convolve.cuh"
#include "kernels/deltanet/gated_norm.cuh"
#include "kernels/deltanet/recurrence.cuh"
#include "kernels/deltanet/scan.cuh"
#include "kernels/deltanet/solve.cuh"
#include "kernels/deltanet/step.cuh"
#include "kernels/deltanet/summarise.cuh"
#include "kernels/model/conclude.cuh"
#include "kernels/model/digest.cuh"
#include "kernels/model/embed.cuh"
#include "kernels/model/score.cuh"
#include "kernels/model/sum_hidden.cuh"
#include "kernels/model/take_last.cuh"
#include "kernels/persistent/empty_mailboxes.cuh"
#include "kernels/persistent/step.cuh"
#include "kernels/projection/mat_vec.cuh"
#include "kernels/projection/mma_product.cuh"
#include "kernels/projection/rms_norm.cuh"
#include "kernels/projection/swiglu.cuh"
#include "kernels/projection/thin_product.cuh"
#include "kernels/projection/tile_product.cuh"
#include "kernels/quantised/expand.cuh"
#include "kernels/quantised/repack.cuh"
#include "kernels/quantised/round_to_bytes.cuh"
#include "kernels/quantised/slab_product.cuh"
#include "kernels/quantised/slab_row.cuh"
#include "kernels/quantised/slab_wgmma.cuh"
#include "kernels/quantised/sum_splits.cuh"
#include "kernels/sampling/choose_token.cuh"
#include "kernels/sampling/report_likeliest.cuh"
#include "kernels/sampling/sift_logits.cuh"
#include "kernels/sampling/weigh_logits.cuh"

namespace deltatune::kernels {

template <auto... configs>
void instantiate() {
  (run<configs>({}), ...);
}

constexpr DeltaHeads delta{16, 32};
constexpr AttentionHeads attention{8, 2};

template void instantiate<Convolve{delta, 8, 8}, GatedNorm{delta}, Recurrence{delta, 4},
                          DeltaStep{delta, 8, 16}, BlockSolve{delta, 16, 4}, BlockScan{delta, 16, 4, 4},
                          BlockScan{delta, 32, 4, 2}, Solve{delta, 64, 4}, Scan{{delta, 64, 1, 2, 1, 1}},
                          Summarise{{delta, 32, 2, 3, 0, 0}}, Chain{delta}>();
template void
instantiate<Rotate{attention, 64}, RowAttention{attention}, Merge{attention, 16}, WindowSoftmax{attention},
            BlockAttention{attention, 32, 64}, ScalarAttention{attention, 64, 128},
            FlashMma{{attention, 128, 64, 1, 128}}, FlashWgmma{{attention, 128, 80, 2}}>();
template void instantiate<RmsNorm{2560, 3}, ThinProduct{1024, Epilogue::swiglu, 2, 4}, SumHidden{1024},
                          SwiGlu{3584}, MatVec{1024, Epilogue::swiglu, 4, 2}, Embed{1024}, TakeLast{1024},
                          Conclude{1024}, Score{1000}, Digest{2}>();
template void instantiate<TileProduct{{Epilogue::swiglu, 128, 256, 4, 1024}, 0},
                          TileProduct{{Epilogue::add_to_residual, 64, 64, 8}, 0, 4},
                          TileProduct{{Epilogue::convolve, 128, 128, 5, 0, delta}, 1},
                          MmaProduct{{Epilogue::swiglu, 128, 128, 2, 1024}},
                          MmaProduct{{Epilogue::convolve, 128, 128, 2, 0, delta}}, EmptyMailboxes{},
                          PersistentStep{{2560, 9216, delta, attention, 64, 8}, 256, 11, 16}>();

constexpr Storage q4_k{Storage::slabs, static_cast<int>(WeightType::q4_k)};
constexpr Storage q6_k{Storage::slabs, static_cast<int>(WeightType::q6_k)};
constexpr Storage iq4_xs{Storage::slabs, static_cast<int>(WeightType::iq4_xs)};
constexpr Storage q3_k{Storage::blocks, static_cast<int>(WeightType::q3_k)};

template void
instantiate<Repack{q6_k}, Expand{q4_k}, Expand{q3_k}, SumSplits{Epilogue::swiglu}, RoundToBytes{32},
            SlabRow{q4_k, Epilogue::logits, 4, 2, 2}, SlabWgmma{q4_k, Epilogue::swiglu, 64, 4},
            SlabProduct{iq4_xs, Epilogue::store, 1, 0, 8, 4, 1, 2},
            SlabProduct{q4_k, Epilogue::store, 1, 1, 8, 4, 1, 2},
            SlabProduct{q6_k, Epilogue::add_to_residual, 0, 0, 2, 4, 1, 1},
            SlabProduct{q6_k, Epilogue::partial_sums, 0, 1, 2, 4, 1, 1}>();

template void instantiate<SiftLogits{1000}, WeighLogits{1000}, ChooseToken{1000}, ReportLikeliest{1000}>();

}  // namespace deltatune::kernels
