// How blocks hand values to each other. Each value has a mailbox of its own, which is written once in a step.
// It is thus its own flag, and arrives after one trip through L2, where a barrier between blocks takes three.
#pragma once

#include "kernels/arch/mail.cuh"
#include "kernels/persistent/launch.hpp"
#include "kernels/tiles/vector.cuh"

namespace deltatune::kernels {

DT_DEVICE void post(Half* mailbox, float value) {
  const auto bits = static_cast<u16>(pack(value, 0));
  put(mailbox, {bits == no_mail ? u16{no_mail / 2} : bits});
}

DT_DEVICE bool is_missing(Half value) { return value.bits == no_mail; }
DT_DEVICE bool is_missing(const Packed& values) {
  bool missing = false;
  DT_UNROLL
  for (const u32 pair : values.pairs) missing |= (pair % 0x10000 == no_mail) | (pair / 0x10000 == no_mail);
  return missing;
}

/// Waits for `mail[i]` at `mailbox(i)`, for all of them at once. Where that is null, it is zero.
template <class Mail, int count, class Mailbox>
DT_DEVICE void collect(Mail (&mail)[count], Mailbox mailbox) {
  DT_UNROLL
  for (int i = 0; i < count; ++i) {
    mail[i] = {};
    if (const Half* at = mailbox(i)) peek(mail[i], at);
  }
  for (;;) {
    bool is_complete = true;
    DT_UNROLL
    for (int i = 0; i < count; ++i) {
      if (!is_missing(mail[i])) continue;
      is_complete = false;
      peek(mail[i], mailbox(i));
    }
    if (is_complete) return;
    let_other_blocks_run();
  }
}

/// The warps that compute meet, without those that feed them.
DT_DEVICE void sync_workers() { sync_team(0, PersistentStep::workers); }

}  // namespace deltatune::kernels
