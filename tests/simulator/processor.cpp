// Launching, and the instructions that all generations have.
#include "tests/simulator/processor.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <numeric>

namespace deltatune::simulator {
namespace {

/// A block that still waits for others after this many turns is deadlocked.
constexpr u64 most_turns = 200;

std::vector<float> every_value(DataType type) {
  std::vector<std::uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  std::vector<float> values(patterns.size());
  widen(type, patterns.data(), values);
  return values;
}

}  // namespace

Processor::Processor(DataType half_type)
    : half_type_(half_type), half_values_(every_value(half_type)), f16_values_(every_value(DataType::f16)) {
  half_values = half_values_.data();
  f16_values = f16_values_.data();
}

void Processor::launch(const KernelSpec& kernel, Entry entry, Grid grid, const void* params) {
  if (std::min({grid.x, grid.y, grid.z}) < 1 || std::max(grid.y, grid.z) > 65535) fault("invalid grid");
  static std::mutex one_at_a_time;  // A compiled kernel knows of only one machine.
  const std::lock_guard turn(one_at_a_time);
  // Blocks run in reverse, as a kernel that wrongly relies on their order most likely assumes ascending.
  std::vector<Place> together;
  const int company = kernel.cooperative ? grid.x : kernel.cluster_blocks;
  const int count = grid.x * grid.y * grid.z;
  for (int i = count - 1; i >= 0; --i) {
    const int z = i / (grid.x * grid.y);
    place = {0, {i / grid.y % grid.x, i % grid.y, z}, {grid.x, grid.y, grid.z}, nullptr};
    if (company == 1) {
      run_block(kernel, entry, params);
      continue;
    }
    together.insert(together.begin(), place);
    if (std::ssize(together) == company) run_together(kernel, entry, std::exchange(together, {}), params);
  }
}

bool Processor::cluster_has_met(int times) {
  return std::ranges::all_of(*company_,
                             [&](const Processor& block) { return block.cluster_arrivals_ >= times; });
}

Machine& Processor::block_of_cluster(int block) {
  if (company_ == nullptr && block == 0) return *this;
  if (company_ == nullptr || company_->at(block).has_ended_) fault("a block of the cluster is not running");
  return company_->at(block);
}

/// For clusters and cooperative launches. Each block has a Processor, and runs until it must wait for
/// another.
void Processor::run_together(const KernelSpec& kernel, Entry entry, const std::vector<Place>& blocks,
                             const void* params) {
  using boost::context::fiber;
  std::exception_ptr failure;
  std::deque<fiber> running;
  std::deque<Processor> company;
  for (const Place& block : blocks) {
    Processor& own = company.emplace_back(half_type_);
    own.place = block;
    own.company_ = &company;
    running.emplace_front(std::allocator_arg, boost::context::fixedsize_stack(1 << 20), [&](fiber&& others) {
      own.run_other_blocks_ = [&] { others = std::move(others).resume(); };
      try {
        own.run_block(kernel, entry, params);
        own.has_ended_ = true;
      } catch (const std::exception&) {
        if (!failure) failure = std::current_exception();
      }
      return std::move(others);
    });
  }
  for (; !running.empty(); running.pop_front()) {
    if (fiber unfinished = std::move(running.front()).resume()) running.push_back(std::move(unfinished));
  }
  if (failure) std::rethrow_exception(failure);
}

void Processor::run_block(const KernelSpec& kernel, Entry entry, const void* params) {
  const bool last_warp_first = (place.block[0] + place.block[1] + place.block[2]) % 2 == 1;
  shared_bytes_ = kernel.shared_bytes;
  threads_.assign(kernel.threads, {});
  barriers_.clear();
  loads_.clear();
  const auto when_idle = [&] {
    if (!loads_.empty()) {
      loads_.front()();
      loads_.pop_front();
      return true;
    }
    if (!run_other_blocks_) return false;
    run_other_blocks_();
    return ++turns_ < most_turns;
  };
  scheduler_.run(kernel, place, last_warp_first, {[&] { entry(this, params); }, when_idle});

  if (!loads_.empty()) fault("a block ended with loads on their way to it");
  for (const ThreadState& thread : threads_) {
    if (!thread.waited) fault("a thread ended without waiting for the previous kernel");
    if (!thread.copies.idle() || !thread.stores.idle() || !thread.products.idle())
      fault("a thread ended with work in the background");
  }
}

void Processor::Groups::finish(std::size_t pending) {
  while (committed.size() > pending) {
    for (const Work& work : committed.front()) work();
    committed.erase(committed.begin());
  }
}

bool Processor::Groups::idle() const {
  return open.empty() &&
         std::all_of(committed.begin(), committed.end(), [](const auto& group) { return group.empty(); });
}

u32 Processor::pack(float x, float y, bool f16) {
  u32 pair = 0;
  narrow(std::array{x, y}, f16 ? DataType::f16 : half_type_, &pair);
  return pair;
}

void Processor::sync_warp() {
  scheduler_.converge(0, [](auto /*lane*/) {});
}

float Processor::shuffle(float value, int lane) {
  struct Share {
    float value;
    int source;
    float* result;
  };
  float result = 0;
  scheduler_.converge(Share{value, lane, &result}, [](auto share) {
    for (int i = 0; i < lanes; ++i) *share(i).result = share(share(i).source % lanes).value;
  });
  return result;
}

u32 Processor::vote(bool yes) {
  u32 result = yes ? 1 : 0;
  scheduler_.converge(&result, [](auto share) {
    u32 votes = 0;
    for (int i = 0; i < lanes; ++i) votes |= *share(i) << i;
    for (int i = 0; i < lanes; ++i) *share(i) = votes;
  });
  return result;
}

void Processor::require_shared(const void* address, std::size_t bytes) {
  const auto offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(place.shared);
  if (offset > static_cast<std::size_t>(shared_bytes_) ||
      offset + bytes > static_cast<std::size_t>(shared_bytes_)) {
    fault("an address is outside shared memory");
  }
}

void Processor::check_store(const void* address, int bytes) {
  if (!threads_[place.thread].waited) require_shared(address, bytes);
}

void Processor::copy_async(void* shared, const void* global) {
  require_shared(shared, 16);
  std::memset(shared, 0xff, 16);
  threads_[place.thread].copies.open.emplace_back([shared, global] { std::memcpy(shared, global, 16); });
}

}  // namespace deltatune::simulator
