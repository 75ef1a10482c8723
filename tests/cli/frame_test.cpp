#include <gtest/gtest.h>

#include "tests/harness/sandbox.hpp"

namespace deltatune {
namespace {

TEST(CommandLine, VersionGoesToStandardOutput) {
  const ProgramResult result = Sandbox().run({"deltatune", "--version"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_TRUE(result.out.starts_with("deltatune ")) << result.out;
  EXPECT_EQ(result.err, "");
}

TEST(CommandLine, AnUnknownCommandIsNamed) {
  const ProgramResult result = Sandbox().run({"deltatune", "tnue"});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_EQ(result.out, "");
  EXPECT_EQ(result.err, "error: tnue is not a command\nSee `deltatune --help`.\n");
}

TEST(CommandLine, NoCommandIsBadUsage) { EXPECT_EQ(Sandbox().run({"deltatune"}).exit_code, 2); }

}  // namespace
}  // namespace deltatune
