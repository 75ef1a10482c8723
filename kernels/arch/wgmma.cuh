// wgmma, Hopper's warpgroup-level tensor cores. Four warps multiply 64 rows asynchronously; each warp's 16
// rows have the same register layout as for mma.sync.
#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

/// Inline assembly wants every register named, so each wgmma width has its own statement.
template <int columns>
struct Wgmma;

// clang-format off
#define DT_NAMES_32 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15" \
  ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define DT_NAMES_40 DT_NAMES_32 \
  ",%32,%33,%34,%35,%36,%37,%38,%39"
#define DT_NAMES_64 DT_NAMES_40 \
  ",%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55" \
  ",%56,%57,%58,%59,%60,%61,%62,%63"
#define DT_NAMES_96 DT_NAMES_64 \
  ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79" \
  ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define DT_NAMES_112 DT_NAMES_96 \
  ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define DT_NAMES_128 DT_NAMES_112 \
  ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"

#define DT_SUMS_8(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), \
  "+f"(sums[i + 4]), "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7])
#define DT_SUMS_32 DT_SUMS_8(0), DT_SUMS_8(8), DT_SUMS_8(16), DT_SUMS_8(24)
#define DT_SUMS_40 DT_SUMS_32, DT_SUMS_8(32)
#define DT_SUMS_64 DT_SUMS_40, DT_SUMS_8(40), DT_SUMS_8(48), DT_SUMS_8(56)
#define DT_SUMS_96 DT_SUMS_64, DT_SUMS_8(64), DT_SUMS_8(72), DT_SUMS_8(80), DT_SUMS_8(88)
#define DT_SUMS_112 DT_SUMS_96, DT_SUMS_8(96), DT_SUMS_8(104)
#define DT_SUMS_128 DT_SUMS_112, DT_SUMS_8(112), DT_SUMS_8(120)

// The arguments from ADD on are the numbers of the operands that follow the accumulator.
#define DT_WGMMA(columns, count, ADD, ORDER, B, A0, A1, A2, A3)                                             \
  template <>                                                                                               \
  struct Wgmma<columns> {                                                                                   \
    template <bool b_is_k_by_n>                                                                             \
    static DT_DEVICE void issue(float* sums, u64 a, u64 b, bool add) {                                      \
      asm volatile("{ .reg .pred add; setp.ne.b32 add, %" #ADD ", 0;"                                       \
                   "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.bf16.bf16 {" DT_NAMES_##count "}," \
                   "%" #A0 ", %" #B ", add, 1, 1, 0, %" #ORDER "; }"                                        \
                   : DT_SUMS_##count : "r"(int{add}), "n"(int{b_is_k_by_n}), "l"(b), "l"(a));               \
    }                                                                                                       \
    template <bool b_is_k_by_n>                                                                             \
    static DT_DEVICE void issue(float* sums, const u32* a, u64 b, bool add) {                               \
      asm volatile("{ .reg .pred add; setp.ne.b32 add, %" #ADD ", 0;"                                       \
                   "wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32.bf16.bf16 {" DT_NAMES_##count "}," \
                   "{%" #A0 ", %" #A1 ", %" #A2 ", %" #A3 "}, %" #B ", add, 1, 1, %" #ORDER "; }"           \
                   : DT_SUMS_##count                                                                        \
                   : "r"(int{add}), "n"(int{b_is_k_by_n}), "l"(b), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])); \
    }                                                                                                       \
    /* 32 columns of E4M3. B is n by k. */                                                                  \
    static DT_DEVICE void issue_e4m3(float* sums, u64 a, u64 b, bool add) {                                 \
      asm volatile("{ .reg .pred add; setp.ne.b32 add, %" #ADD ", 0;"                                       \
                   "wgmma.mma_async.sync.aligned.m64n" #columns "k32.f32.e4m3.e4m3 {" DT_NAMES_##count "}," \
                   "%" #A0 ", %" #B ", add, 1, 1; }"                                                        \
                   : DT_SUMS_##count : "r"(int{add}), "n"(0), "l"(b), "l"(a));                              \
    }                                                                                                       \
  };

DT_WGMMA(64, 32, 32, 33, 34, 35, 36, 37, 38)
DT_WGMMA(80, 40, 40, 41, 42, 43, 44, 45, 46)
DT_WGMMA(128, 64, 64, 65, 66, 67, 68, 69, 70)
DT_WGMMA(192, 96, 96, 97, 98, 99, 100, 101, 102)
DT_WGMMA(224, 112, 112, 113, 114, 115, 116, 117, 118)
DT_WGMMA(256, 128, 128, 129, 130, 131, 132, 133, 134)
// clang-format on

/// Required between a thread's own accesses to registers and a wgmma that uses them.
DT_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
DT_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Returns when all but the `pending` newest groups are done.
template <int pending>
DT_DEVICE void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory");
}

/// Keeps the compiler from moving a register's uses across a fence or a wait.
DT_DEVICE void pin(float& value) { asm volatile("" : "+f"(value)::"memory"); }
DT_DEVICE void pin(u32& value) { asm volatile("" : "+r"(value)::"memory"); }

/// Three warpgroups start with 168 registers a thread. The producer gives most of its own to the consumers.
template <int kept = 40>
DT_DEVICE void give_up_registers() {
  if constexpr (DT_SM == 90) asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kept));
}
template <int kept = 40>
DT_DEVICE void take_registers() {
  static_assert(kept % 16 == 8, "both counts must be multiples of 8");
  if constexpr (DT_SM == 90) asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"((3 * 168 - kept) / 2));
}

}  // namespace deltatune::kernels
