#include "tuner/custom/compile_helpers.hpp"

#include <optional>

#include "runtime/custom/function.hpp"
#include "tuner/measure/compile_pool.hpp"
#include "tuner/worker/wire.hpp"

namespace deltatune::custom {
namespace {

constexpr auto never = std::chrono::steady_clock::time_point::max();

struct Order {
  std::string instance;
  int sm = 0;
  int newest_cuda_major = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, instance, sm, newest_cuda_major)

void take_orders(const Source& source, Channel& channel) {
  std::optional<Compiler> compiler;
  while (const auto line = channel.receive(never)) {
    const auto order = decode<Order>(*line);
    try {
      if (!compiler) compiler.emplace(options_for_card(order.sm, order.newest_cuda_major, {}));
      compiler->binary_of(program_of(source, Json::parse(order.instance)));
      channel.send("compiled");
    } catch (const Error&) {
      channel.send("failed");
    }
  }
}

}  // namespace

CompileHelpers::CompileHelpers(const Source& source) {
  while (idle_.size() < spare_cores())
    idle_.emplace_back([&](Channel& channel) { take_orders(source, channel); });
}

void CompileHelpers::fill_cache(const std::string& instance, int sm, int newest_cuda_major) {
  std::list<Process> hired;
  std::unique_lock lock(mutex_);
  if (idle_.empty()) return;
  hired.splice(hired.end(), idle_, idle_.begin());
  lock.unlock();

  Channel& channel = hired.front().channel();
  channel.send(Message(Order{instance, sm, newest_cuda_major}).dump());
  if (!channel.receive(never)) return;  // The helper has crashed.
  lock.lock();
  idle_.splice(idle_.begin(), hired);
}

}  // namespace deltatune::custom
