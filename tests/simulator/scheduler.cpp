#include "tests/simulator/scheduler.hpp"

#include <cstring>
#include <new>
#include <stdexcept>
#include <utility>

namespace deltatune::simulator {
namespace {

constexpr std::align_val_t swizzle_alignment{1024};

/// Not a power of two, so that the stacks' tops do not all fall on the same cache sets.
constexpr std::size_t stack_bytes = 129 * 1024;

struct BorrowedStack {
  u8* memory;

  [[nodiscard]] boost::context::stack_context allocate() const { return {stack_bytes, memory + stack_bytes}; }
  static void deallocate(boost::context::stack_context& /*stack*/) {}
};

u8* allocate_aligned(std::size_t bytes) { return static_cast<u8*>(::operator new(bytes, swizzle_alignment)); }

}  // namespace

void Scheduler::FreeAligned::operator()(u8* memory) const { ::operator delete(memory, swizzle_alignment); }

void Scheduler::fail(const char* reason) { throw std::runtime_error(reason); }

void Scheduler::Meeting::end_if_complete() {
  if (arrived < expected) return;
  arrived = 0;
  ++round;
}

void Scheduler::meet(Meeting& meeting) {
  ++meeting.arrived;
  meeting.end_if_complete();
  if (meeting.arrived > 0) wait_for_change(meeting.round);
}

void Scheduler::wait_for_change(const u64& word) {
  Thread& thread = threads_[current_];
  thread.awaited = &word;
  thread.seen = word;
  thread.scheduler = std::move(thread.scheduler).resume();
}

void Scheduler::start_threads(const KernelSpec& kernel, const std::function<void()>& body) {
  threads_.clear();
  threads_.resize(kernel.threads);
  warps_.assign(kernel.threads / lanes, {});
  block_meeting_ = {kernel.threads};
  team_meetings_.clear();
  shared_.reset(allocate_aligned(kernel.shared_bytes));
  std::memset(shared_.get(), 0xff, kernel.shared_bytes);

  while (stacks_.size() < threads_.size()) stacks_.emplace_back(allocate_aligned(stack_bytes));
  for (std::size_t i = 0; i < threads_.size(); ++i) {
    threads_[i].fiber = {std::allocator_arg, BorrowedStack{stacks_[i].get()},
                         [this, &body, i](boost::context::fiber&& scheduler) {
                           threads_[i].scheduler = std::move(scheduler);
                           try {
                             body();
                           } catch (const std::exception&) {
                             failure_ = std::current_exception();
                           }
                           return std::move(threads_[i].scheduler);
                         }};
  }
}

bool Scheduler::advance_warp(int warp, Place& place) {
  bool moved = false;
  for (int lane = 0; lane < lanes && !failure_; ++lane) {
    Thread& thread = threads_[warp * lanes + lane];
    if (!thread.fiber || (thread.awaited != nullptr && *thread.awaited == thread.seen)) continue;
    current_ = warp * lanes + lane;
    place.thread = current_;
    thread.fiber = std::move(thread.fiber).resume();
    moved = true;
    if (thread.fiber) continue;

    --block_meeting_.expected;
    block_meeting_.end_if_complete();
  }
  return moved;
}

void Scheduler::run(const KernelSpec& kernel, Place& place, bool last_warp_first, const Hooks& hooks) {
  start_threads(kernel, hooks.body);
  place.shared = shared_.get();
  const int warps = static_cast<int>(warps_.size());
  while (block_meeting_.expected > 0 && !failure_) {
    bool moved = false;
    for (int i = 0; i < warps; ++i) {
      while (advance_warp(last_warp_first ? warps - 1 - i : i, place)) moved = true;
    }
    if (!moved && !hooks.when_idle()) failure_ = std::make_exception_ptr(std::runtime_error("deadlock"));
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace deltatune::simulator
