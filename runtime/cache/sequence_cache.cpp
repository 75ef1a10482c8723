#include "runtime/cache/sequence_cache.hpp"

#include <algorithm>

namespace deltatune {

SequenceCache::SequenceCache(CachePool& pool, void* stream) : pool_(pool), stream_(stream) {
  pool_.with_room(stream_, [&](const DeviceLock& device) {
    state_ = pool_.take_state(device);
    clear_state(device);
  });
}

std::vector<float> SequenceCache::logits() const {
  return download_output(&StateArrays::logits, pool_.layout().logits);
}

std::vector<float> SequenceCache::hidden() const {
  return download_output(&StateArrays::hidden, pool_.layout().hidden);
}

/// Another reader may settle the sequence, so the array is found under the lock.
std::vector<float> SequenceCache::download_output(float* StateArrays::*array, std::size_t count) const {
  std::vector<float> values(count);
  const DeviceLock device = lock();
  device->download(values.data(), state().*array, count * sizeof(float));
  return values;
}

StateArrays SequenceCache::state() const {
  StateArrays arrays = pool_.layout().arrays_at(state_.get());
  if (round_ && round_->kept > 0) {
    const Outputs last = round_->outputs(round_->kept - 1);
    arrays.hidden = last.hidden;
    arrays.logits = last.logits;
  }
  return arrays;
}

std::vector<float> SequenceCache::download(const float* from, std::size_t count) const {
  std::vector<float> values(count);
  if (count > 0) lock()->download(values.data(), from, count * sizeof(float));
  return values;
}

void SequenceCache::reserve(int tokens) {
  try {
    take_pages(tokens);
  } catch (const OutOfMemory&) {
    if (!round_) throw;
    settle();  // Drafts must not cost a sequence any length.
    take_pages(tokens);
  }
}

void SequenceCache::take_pages(int tokens) {
  if (must_claim_ && tokens > length_) claim_last_page();
  Pages added;
  while (pages_.size() + added.size() < pool_.layout().pages_for(tokens))
    pool_.with_room(stream_, [&](const DeviceLock& device) { added.push_back(pool_.take_page(device)); });
  for (std::shared_ptr<Page>& page : added) {
    page_table_.push_back(page->memory.get());
    pages_.push_back(std::move(page));
  }
}

/// An MTP block's row for the last token is written with the next, so then even a full page is appended to.
bool SequenceCache::appends_to_last_page() const {
  const CacheLayout& layout = pool_.layout();
  return length_ > 0 && (rows_in_last_page() < layout.page_tokens || layout.matrices > layout.model_matrices);
}

/// Copy on write. The first to go on from a prefix appends in place, so a growing chat copies nothing.
void SequenceCache::claim_last_page() {
  pool_.with_room(stream_, [&](const DeviceLock& device) {
    if (pages_.back().use_count() > 1 && pages_.back()->claimed_rows > rows_in_last_page())
      copy_page(device, pages_.size() - 1);
    pages_.back()->claimed_rows = Page::all_rows;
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
      pages_[i]->claimed_rows = Page::all_rows;
    }
  });
  must_claim_ = false;
}

void SequenceCache::reset() {
  unshare();
  pool_.with_room(stream_, [&](const DeviceLock& device) {
    round_.reset();
    clear_state(device);
  });
  length_ = 0;
}

void SequenceCache::clear_state(const DeviceLock& device) {
  device->fill(state_.get(), 0, (state().hidden - state().recurrent) * sizeof(float));
}

StateCheckpoint SequenceCache::checkpoint() const {
  StateCheckpoint result{length_, best_token_, filled_pages(), nullptr};
  const auto copy_state = [&](const DeviceLock& device) {
    settle(device);
    result.state = pool_.take_state(device);
    device->copy(result.state.get(), state_.get(), pool_.layout().state_bytes());
  };
  pool_.with_room(stream_, copy_state, CachePool::Need::optional);
  return result;
}

StateCheckpoint SequenceCache::release() {
  if (round_) settle(lock());
  shrink_to(length_);
  if (!must_claim_ && appends_to_last_page()) {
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
    from.settle(device);
    device->copy(state_.get(), from.state_.get(), pool_.layout().state_bytes());
  });
  share(from.filled_pages(), from.length_, from.best_token_);
}

void SequenceCache::share(Pages pages, int length, Token best_token) {
  pages_ = std::move(pages);
  page_table_.clear();
  for (const std::shared_ptr<Page>& page : pages_) page_table_.push_back(page->memory.get());
  commit(length, best_token);
  must_claim_ = appends_to_last_page();
}

SequenceCache::Pages SequenceCache::filled_pages() const {
  const auto filled = std::span(pages_).first(pool_.layout().pages_for(length_));
  return {filled.begin(), filled.end()};
}

void SequenceCache::commit(int length, Token best_token) {
  length_ = length;
  best_token_ = best_token;
}

bool SequenceCache::reserve_round(int rows) {
  try {
    take_pages(length_ + rows);
    if (!round_) {
      pool_.with_room(
          stream_, [&](const DeviceLock& device) { round_ = pool_.take_round(device); },
          CachePool::Need::optional);
    }
    return true;
  } catch (const OutOfMemory&) {
    return false;
  }
}

void SequenceCache::commit_round(std::vector<Token> best_tokens) {
  round_.value().best_tokens = std::move(best_tokens);
  round_.value().kept = 0;
  keep_draft();
}

bool SequenceCache::keep_draft() {
  if (!round_ || round_->kept == std::ssize(round_->best_tokens)) return false;
  commit(length_ + 1, round_->best_tokens[round_->kept++]);
  return true;
}

void SequenceCache::abandon_round(const DeviceLock& device) {
  round_.reset();
  discard_uncommitted(device);
}

void SequenceCache::settle() const {
  pool_.with_room(stream_, [&](const DeviceLock& device) { settle(device); });
}

void SequenceCache::settle(const DeviceLock& device) const {
  if (round_ && round_->kept > 0) {
    replay(device);
    const CacheLayout& layout = pool_.layout();
    device->copy(layout.arrays_at(state_.get()).hidden, state().hidden, layout.outputs_bytes());
  }
  round_.reset();
}

void SequenceCache::discard_uncommitted(const DeviceLock& device) {
  const CacheLayout& layout = pool_.layout();
  const std::size_t filled = layout.pages_for(length_);
  if (const int rows = rows_in_last_page(); appends_to_last_page()) {
    for (std::size_t matrix = 0; matrix < layout.matrices; ++matrix) {
      const int first = matrix < layout.model_matrices ? rows : rows - 1;
      if (first == layout.page_tokens) continue;
      device->fill(page_table_[filled - 1] + layout.offset_of(matrix, first), 0,
                   (layout.page_tokens - first) * layout.row_bytes());
    }
  }
  for (std::byte* page : page_table().subspan(filled)) device->fill(page, 0, layout.page_bytes());
  device->synchronize();
}

}  // namespace deltatune
