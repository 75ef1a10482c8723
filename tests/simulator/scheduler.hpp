#pragma once

#include <array>
#include <boost/context/fiber.hpp>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "runtime/device/queue.hpp"
#include "tests/simulator/machine.hpp"

namespace deltatune::simulator {

constexpr int lanes = kernels::warp_size;

/// Runs one block, with one fiber per thread. Each warp goes as far as it can before another moves at all,
/// which is the order most likely to expose a missing barrier.
class Scheduler {
 public:
  struct Hooks {
    std::function<void()> body;
    std::function<bool()> when_idle;  ///< Completes asynchronous work. False if there is none.
  };

  /// `place` is kept up to date for the running thread. Throws what a thread threw, or on a deadlock.
  void run(const KernelSpec& kernel, Place& place, bool last_warp_first, const Hooks& hooks);

  void wait_for_change(const u64& word);
  void sync_block() { meet(block_meeting_); }
  void sync_team(int team, int threads) {
    meet(team_meetings_.try_emplace(team, Meeting{threads}).first->second);
  }

  /// All lanes of the warp arrive, each with its own `share`; the last runs `act` on all of them.
  template <class Share, class Act>
  void converge(Share share, Act act) {
    Warp& warp = warps_[current_ / lanes];
    static constexpr char instruction = 0;  // Its address differs for each caller.
    if (warp.meeting.arrived > 0 && warp.instruction != &instruction)
      fail("the lanes of a warp run different instructions");
    warp.instruction = &instruction;
    warp.shares[current_ % lanes] = &share;
    if (warp.meeting.arrived == lanes - 1)
      act([&](int lane) -> Share& { return *static_cast<Share*>(warp.shares[lane]); });
    meet(warp.meeting);
  }

  [[noreturn]] static void fail(const char* reason);

 private:
  struct Meeting {
    int expected = lanes;
    int arrived = 0;
    u64 round = 0;

    void end_if_complete();
  };

  struct Warp {
    Meeting meeting;
    const char* instruction = nullptr;
    std::array<void*, lanes> shares{};
  };

  struct Thread {
    boost::context::fiber fiber, scheduler;
    const u64* awaited = nullptr;
    u64 seen = 0;
  };

  struct FreeAligned {
    void operator()(u8* memory) const;
  };

  void start_threads(const KernelSpec& kernel, const std::function<void()>& body);
  bool advance_warp(int warp, Place& place);
  void meet(Meeting& meeting);

  int current_ = 0;
  std::exception_ptr failure_;
  std::vector<std::unique_ptr<u8, FreeAligned>> stacks_;
  std::unique_ptr<u8, FreeAligned> shared_;
  std::vector<Warp> warps_;
  Meeting block_meeting_;  ///< It expects every thread that has not ended.
  std::map<int, Meeting> team_meetings_;
  std::vector<Thread> threads_;
};

}  // namespace deltatune::simulator
