// One instance of every kernel on the twins, so that the host compiler's warnings and clang-tidy see them
// all.
#include "kernels/attention/flash_decode.cuh"
#include "kernels/attention/flash_mma.cuh"
#include "kernels/attention/flash_wgmma.cuh"
#include "kernels/attention/flash_wmma.cuh"
#include "kernels/attention/merge_splits.cuh"
#include "kernels/attention/qk_norm_rope.cuh"
#include "kernels/attention/row_attention.cuh"
#include "kernels/attention/scalar_attention.cuh"
#include "kernels/attention/window_softmax.cuh"
#include "kernels/deltanet/block_scan.cuh"
#include "kernels/deltanet/block_solve.cuh"
#include "kernels/deltanet/chain.cuh"
#include "kernels/deltanet/convolve.cuh"
#include "kernels/deltanet/gated_norm.cuh"
#include "kernels/deltanet/recurrence.cuh"
#include "kernels/deltanet/replay_log.cuh"
#include "kernels/deltanet/save_log.cuh"
#include "kernels/deltanet/scan.cuh"
#include "kernels/deltanet/solve.cuh"
#include "kernels/deltanet/step.cuh"
#include "kernels/deltanet/summarise.cuh"
#include "kernels/fp8/gemm_mma.cuh"
#include "kernels/fp8/gemm_wgmma.cuh"
#include "kernels/fp8/quantize.cuh"
#include "kernels/fp8/requantize.cuh"
#include "kernels/gemm/gemm_mma.cuh"
#include "kernels/gemm/gemm_wgmma.cuh"
#include "kernels/gemm/gemv.cuh"
#include "kernels/gemm/rms_norm.cuh"
#include "kernels/gemm/skinny_gemm.cuh"
#include "kernels/gemm/swiglu.cuh"
#include "kernels/model/argmax.cuh"
#include "kernels/model/digest.cuh"
#include "kernels/model/embed.cuh"
#include "kernels/model/mtp_input.cuh"
#include "kernels/model/score.cuh"
#include "kernels/model/sum_hidden.cuh"
#include "kernels/model/take_draft.cuh"
#include "kernels/model/take_last.cuh"
#include "kernels/moe/admit_experts.cuh"
#include "kernels/moe/combine_rows.cuh"
#include "kernels/moe/expert_gemv.cuh"
#include "kernels/moe/fetch_experts.cuh"
#include "kernels/moe/gather_rows.cuh"
#include "kernels/moe/grouped_mma.cuh"
#include "kernels/moe/grouped_quant.cuh"
#include "kernels/moe/grouped_quant_wgmma.cuh"
#include "kernels/moe/grouped_scalar.cuh"
#include "kernels/moe/grouped_wgmma.cuh"
#include "kernels/moe/route.cuh"
#include "kernels/moe/router_gemv.cuh"
#include "kernels/moe/sort_picks.cuh"
#include "kernels/moe/split_router.cuh"
#include "kernels/persistent/empty_mailboxes.cuh"
#include "kernels/persistent/step.cuh"
#include "kernels/quant/dequantize.cuh"
#include "kernels/quant/gemm.cuh"
#include "kernels/quant/gemm_int8.cuh"
#include "kernels/quant/gemm_wgmma.cuh"
#include "kernels/quant/gemv.cuh"
#include "kernels/quant/quantize_int8.cuh"
#include "kernels/quant/quantize_int8_slabs.cuh"
#include "kernels/quant/repack.cuh"
#include "kernels/quant/split_k_reduce.cuh"
#include "kernels/sampling/apply_penalties.cuh"
#include "kernels/sampling/sample_token.cuh"
#include "kernels/sampling/sum_probabilities.cuh"
#include "kernels/sampling/top_logprobs.cuh"

namespace deltatune::kernels {

template <auto... configs>
void instantiate() {
  (run<configs>({}), ...);
}

constexpr DeltaHeads delta{16, 32};
constexpr AttentionHeads attention{8, 2}, kv8{8, 2, 8};

template void instantiate<Convolve{delta, 8, 8}, GatedNorm{delta}, Recurrence{delta, 4},
                          DeltaStep{delta, 8, 16}, BlockSolve{delta, 16, 4}, BlockScan{delta, 16, 4, 4},
                          BlockScan{delta, 32, 4, 2}, Solve{delta, 64, 4}, Scan{{delta, 64, 1, 2, 1, 1}},
                          Summarise{{delta, 32, 2, 3, 0, 0}}, Chain{delta}>();
template void
instantiate<QkNormRope{attention, 64}, RowAttention{attention}, MergeSplits{attention, 16},
            WindowSoftmax{attention}, FlashWmma{attention, 32, 64}, ScalarAttention{attention, 64, 128},
            FlashMma{{attention, 128, 64, 1, 128}}, FlashWgmma{{attention, 128, 80, 2}}>();
template void instantiate<QkNormRope{kv8, 64}, FlashDecode{kv8, 8, 2}, FlashMma{{kv8, 128, 32, 1}},
                          FlashWgmma{{kv8, 128, 80, 2}}>();
template void instantiate<RmsNorm{2560, 3}, SkinnyGemm{1024, Epilogue::swiglu, 2, 4}, SumHidden{1024},
                          SwiGlu{3584}, Gemv{1024, Epilogue::swiglu, 4, 2}, Embed{1024}, TakeLast{1024},
                          Argmax{1024}, Score{1000}, Digest{2}>();
template void instantiate<GemmWgmma{{Epilogue::swiglu, 128, 256, 4, 1024}, 0},
                          GemmWgmma{{Epilogue::add_to_residual, 64, 64, 8}, 0, 4},
                          GemmWgmma{{Epilogue::convolve, 128, 128, 5, 0, delta}, 1},
                          GemmMma{{Epilogue::swiglu, 128, 128, 2, 1024}},
                          GemmMma{{Epilogue::convolve, 128, 128, 2, 0, delta}}, EmptyMailboxes{},
                          PersistentStep{{2560, 9216, delta, attention, 64, 8}, 256, 11, 16}>();

template void instantiate<MtpInput{1024}, TakeDraft{}, SaveLog{delta}, ReplayLog{delta}>();

constexpr Storage q4_k{Storage::slabs, static_cast<int>(WeightType::q4_k)};
constexpr Storage q6_k{Storage::slabs, static_cast<int>(WeightType::q6_k)};
constexpr Storage iq4_xs{Storage::slabs, static_cast<int>(WeightType::iq4_xs)};
constexpr Storage q3_k{Storage::slabs, static_cast<int>(WeightType::q3_k)};
constexpr Storage iq2_s{Storage::slabs, static_cast<int>(WeightType::iq2_s)};
constexpr Storage q5_0{Storage::blocks, static_cast<int>(WeightType::q5_0)};

template void instantiate<
    Repack{q6_k}, Repack{iq2_s}, Dequantize{q4_k}, Dequantize{iq2_s}, Dequantize{q5_0},
    SplitKReduce{Epilogue::swiglu}, QuantizeInt8{32, 0, 1},
    QuantGemv{q3_k, Epilogue::logits, 4, 2, 1, 2, 1, 1}, QuantGemv{q4_k, Epilogue::swiglu, 4, 1, 1, 0, 4},
    QuantGemmWgmma{iq2_s, Epilogue::swiglu, 64, 4}, QuantGemm{iq4_xs, Epilogue::store, 1, 0, 8, 4, 1, 2},
    QuantGemm{fp8_slabs, Epilogue::store, 1, 0, 8, 4, 1, 2}, QuantizeInt8Slabs{4, 0},
    QuantGemmInt8{q4_k, Epilogue::store, 8, 4, 1, 0},
    QuantGemm{q6_k, Epilogue::add_to_residual, 0, 0, 2, 4, 1, 1},
    QuantGemm{q6_k, Epilogue::partial_sums, 0, 1, 2, 4, 1, 1}>();

template void instantiate<QuantizeFp8{5120, 1}, RequantizeFp8{q4_k}, Fp8GemmMma{Epilogue::store, 64, 2},
                          Fp8GemmWgmma{Epilogue::swiglu, 1, 1}, Fp8GemmWgmma{Epilogue::swiglu, 0, 0},
                          Fp8GemmWgmma{Epilogue::add_to_residual, 0, 0}>();

template void
instantiate<ApplyPenalties{1000}, SumProbabilities{1000}, SampleToken{1000}, TopLogprobs{1000}>();

template void instantiate<
    RouterGemv{2048, 4, 8, 8}, SplitRouter{3}, Route{2048, {256, 8, 1}}, Route{2048, {256, 8, 0}},
    SortPicks{257}, GatherRows{2048, 9}, CombineRows{2048, 9}, AdmitExperts{256}, FetchExperts{4, 8},
    ExpertGemv{q4_k, Epilogue::swiglu, 2048, 9, 4, 1},
    ExpertGemv{q6_k, Epilogue::add_to_residual, 512, 9, 18, 0},
    ExpertGemv{{}, Epilogue::swiglu, 2048, 9, 8, 1}, GroupedScalar{{}, Epilogue::swiglu, 2048},
    GroupedMma{{{{Epilogue::swiglu, 64, 128, 2}}}}, GroupedWgmma{{{{Epilogue::store, 128, 256, 4}, 0}}},
    GroupedQuant{{{q4_k, Epilogue::swiglu, 1, 0, 8, 4, 1, 2}}},
    GroupedQuantWgmma{{{q6_k, Epilogue::store, 128, 4}}}>();

}  // namespace deltatune::kernels
