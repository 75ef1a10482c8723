// The MTP block's launches. Its position p takes the model's hidden state at p and the token at p + 1.
#pragma once

#include "runtime/engine/mixers.hpp"
#include "runtime/engine/pass.hpp"

namespace deltatune {

/// Writes the block's keys and values for the tokens of a pass, from the residual after the last layer. It
/// must come before the head, which replaces each sequence's hidden state.
void enqueue_mtp_cache_fill(const Dispatcher& ops, const ModelWeights& weights, const TokenRows& tokens,
                            const PassHeader& on_device, const PassHeader& on_host, Scratch scratch);

/// Drafts a round's ids, one depth after another. The keys and values that this leaves are made from the
/// block's own hidden states, and the round's cache fill replaces them.
void enqueue_mtp_drafts(const Dispatcher& ops, const PassResources& resources, const BatchShape& batch_shape,
                        const PassHeader& on_device, const PassHeader& on_host, Scratch scratch);

}  // namespace deltatune
