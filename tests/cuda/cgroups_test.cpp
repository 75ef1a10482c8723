#include "runtime/device/cgroups.hpp"

#include <gtest/gtest.h>

#include "tests/harness/sandbox.hpp"

namespace deltatune {
namespace {

class Cgroups : public testing::Test {
 protected:
  void write(const std::string& name, std::string_view content) {
    std::filesystem::create_directories(std::filesystem::path(box.path(name)).parent_path());
    box.write(name, content);
  }

  [[nodiscard]] std::optional<std::size_t> room() const { return room_in_cgroups(box.path("")); }

  Sandbox box;
};

TEST_F(Cgroups, LimitByTheTightestAboveTheProcess) {
  EXPECT_EQ(room(), std::nullopt);
  write("proc/self/cgroup", "0::/pod/app\n");
  write("sys/fs/cgroup/pod/app/memory.max", "max\n");
  EXPECT_EQ(room(), std::nullopt);
  write("sys/fs/cgroup/pod/memory.max", "1000\n");
  write("sys/fs/cgroup/pod/memory.current", "900\n");
  write("sys/fs/cgroup/pod/memory.stat", "anon 300\nfile 600\ninactive_file 400\nactive_file 100\n");
  EXPECT_EQ(room(), 600);
  write("sys/fs/cgroup/pod/app/memory.max", "500\n");
  EXPECT_EQ(room(), 500);
}

TEST_F(Cgroups, OfTheFirstVersionCountTooInAContainer) {
  write("proc/self/cgroup", "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
  write("sys/fs/cgroup/memory/memory.stat", "inactive_file 50\ntotal_inactive_file 200\n");
  EXPECT_EQ(room(), 300);
}

}  // namespace
}  // namespace deltatune
