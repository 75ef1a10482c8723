#include "runtime/cache/sequence_cache.hpp"

#include <algorithm>

namespace deltatune {

SequenceCache::SequenceCache(CachePool& pool, void* stream) : pool_(pool), stream_(stream) {
  pool_.with_room(stream_, [&](const DeviceLock& device) {
    state_ = pool_.take_state(device);
    clear_state(device);
  });
}

std::vector<float> SequenceCache::logits() const { return download(state().logits, pool_.layout().logits); }

std::vector<float> SequenceCache::hidden() const { return download(state().hidden, pool_.layout().hidden); }

std::vector<float> SequenceCache::download(const float* from, std::size_t count) const {
  std::vector<float> values(count);
  if (count > 0) lock()->download(values.data(), from, count * sizeof(float));
  return values;
}

void SequenceCache::reserve(int tokens) {
  if (must_claim_ && tokens > length_) claim_last_page();
  Pages added;
  while (pages_.size() + added.size() < pool_.layout().pages_for(tokens))
    pool_.with_room(stream_, [&](const DeviceLock& device) { added.push_back(pool_.take_page(device)); });
  for (std::shared_ptr<Page>& page : added) {
    page_table_.push_back(page->memory.get());
    pages_.push_back(std::move(page));
  }
}

/// Copy on write. The first to go on from a prefix appends in place, so a growing chat copies nothing.
void SequenceCache::claim_last_page() {
  pool_.with_room(stream_, [&](const DeviceLock& device) {
    if (pages_.back().use_count() > 1 && pages_.back()->claimed_rows > rows_in_last_page())
      copy_page(device, pages_.size() - 1);
    pages_.back()->claimed_rows = pool_.layout().page_tokens;
  });
  must_claim_ = false;
}

void SequenceCache::copy_page(const DeviceLock& device, std::size_t index) {
  std::shared_ptr<Page> copy = pool_.take_page(device);
  device->copy(copy->memory.get(), page_table_[index], pool_.layout().page_bytes());
  page_table_[index] = copy->memory.get();
  pages_[index] = std::move(copy);
}

void SequenceCache::shrink_to(int tokens) {
  pages_.resize(std::min(pages_.size(), pool_.layout().pages_for(std::max(tokens, length_))));
  page_table_.resize(pages_.size());
}

void SequenceCache::unshare() {
  pool_.with_room(stream_, [&](const DeviceLock& device) {
    for (std::size_t i = 0; i < pages_.size(); ++i) {
      if (pages_[i].use_count() > 1) copy_page(device, i);
      pages_[i]->claimed_rows = pool_.layout().page_tokens;
    }
  });
  must_claim_ = false;
}

void SequenceCache::reset() {
  unshare();
  pool_.with_room(stream_, [&](const DeviceLock& device) { clear_state(device); });
  length_ = 0;
}

void SequenceCache::clear_state(const DeviceLock& device) {
  device->fill(state_.get(), 0, (state().hidden - state().recurrent) * sizeof(float));
}

StateCheckpoint SequenceCache::checkpoint() const {
  StateCheckpoint result{length_, best_token_, filled_pages(), nullptr};
  const auto copy_state = [&](const DeviceLock& device) {
    result.state = pool_.take_state(device);
    device->copy(result.state.get(), state_.get(), pool_.layout().state_bytes());
  };
  pool_.with_room(stream_, copy_state, CachePool::Need::optional);
  return result;
}

StateCheckpoint SequenceCache::release() {
  shrink_to(length_);
  if (!must_claim_ && rows_in_last_page() > 0) {
    const DeviceLock device = lock();
    pages_.back()->claimed_rows = rows_in_last_page();
  }
  return {length_, best_token_, std::move(pages_), std::move(state_)};
}

void SequenceCache::resume(const StateCheckpoint& from) {
  pool_.with_room(stream_, [&](const DeviceLock& device) {
    const std::size_t bytes = pool_.layout().state_bytes();
    from.is_spilled ? device->upload(state_.get(), from.state.get(), bytes)
                    : device->copy(state_.get(), from.state.get(), bytes);
  });
  share(from.pages, from.length, from.best_token);
}

void SequenceCache::resume(const SequenceCache& from) {
  pool_.with_room(stream_, [&](const DeviceLock& device) {
    device->copy(state_.get(), from.state_.get(), pool_.layout().state_bytes());
  });
  share(from.filled_pages(), from.length_, from.best_token_);
}

void SequenceCache::share(Pages pages, int length, Token best_token) {
  pages_ = std::move(pages);
  page_table_.clear();
  for (const std::shared_ptr<Page>& page : pages_) page_table_.push_back(page->memory.get());
  commit(length, best_token);
  must_claim_ = rows_in_last_page() > 0;
}

SequenceCache::Pages SequenceCache::filled_pages() const {
  const auto filled = std::span(pages_).first(pool_.layout().pages_for(length_));
  return {filled.begin(), filled.end()};
}

void SequenceCache::commit(int length, Token best_token) {
  length_ = length;
  best_token_ = best_token;
}

void SequenceCache::discard_uncommitted(const DeviceLock& device) {
  const CacheLayout& layout = pool_.layout();
  const std::size_t filled = layout.pages_for(length_);
  if (const int rows = rows_in_last_page(); rows > 0) {
    for (std::size_t matrix = 0; matrix < layout.matrices; ++matrix) {
      device->fill(page_table_[filled - 1] + layout.offset_of(matrix, rows), 0,
                   (layout.page_tokens - rows) * layout.row_bytes());
    }
  }
  for (std::byte* page : page_table().subspan(filled)) device->fill(page, 0, layout.page_bytes());
  device->synchronize();
}

}  // namespace deltatune
