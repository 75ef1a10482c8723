#pragma once

#include "kernels/arch/block.cuh"

namespace deltatune::kernels {

template <class Words>
Words load_words(const void* from) {
  require_alignment(from, sizeof(Words));
  Words words{};
  __builtin_memcpy(&words, from, sizeof words);
  return words;
}

template <class Words>
void store_words(void* to, const Words& words) {
  require_alignment(to, sizeof words);
  machine->check_store(to, sizeof words);
  __builtin_memcpy(to, &words, sizeof words);
}

inline Packed load_packed(const Half* from) { return load_words<Packed>(from); }
inline Float4 load_four(const float* from) { return load_words<Float4>(from); }
inline void store(Half* to, const Packed& x) { store_words(to, x); }
inline void store(float* to, const Float4& x) { store_words(to, x); }
inline void store(float* to, const Float2& x) { store_words(to, x); }

template <int count>
void stream_words(u32* to, const void* from) {
  require_alignment(from, count * sizeof(u32));
  __builtin_memcpy(to, from, count * sizeof(u32));
}

template <int bytes>
void prefetch(const void* from) {
  require_alignment(from, 16);
}

inline void copy_async(void* shared, const void* global) {
  require_alignment(shared, 16);
  require_alignment(global, 16);
  machine->copy_async(shared, global);
}

inline void commit_copies() { machine->commit_copies(); }

template <int pending>
void wait_for_copies() {
  machine->wait_for_copies(pending);
}

}  // namespace deltatune::kernels
