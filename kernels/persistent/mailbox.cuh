// How blocks exchange values. Each value has its own slot in global memory, a mailbox, which is written once
// per step and polled. The value is thus its own ready flag and arrives after one trip through L2, where a
// grid barrier takes three.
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

/// Polls every `mailbox(i)` until all are filled, into `mail[i]`. A null mailbox gives zero.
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

/// A barrier for the consumer warps only.
DT_DEVICE void sync_workers() { sync_team(0, PersistentStep::workers); }

}  // namespace deltatune::kernels
