#include "tuner/terminal/table.hpp"

#include <gtest/gtest.h>

namespace deltatune {
namespace {

TEST(Table, AlignsByWidthOnScreen) {
  const Table table{{{"name"}, {"ms", Align::right}, {"note"}}, {{"café", "1.25", "x"}, {"显卡卡", "9"}}};
  EXPECT_EQ(render_table(table),
            "name      ms  note\n"
            "------  ----  ----\n"
            "café    1.25  x\n"
            "显卡卡     9\n");
}

TEST(Table, ShowsNothingThatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2J\r\n"), "a\uFFFD[2J\uFFFD\uFFFD");
  EXPECT_EQ(printable("\u009b\u202e\u202c\xff."), "\uFFFD\uFFFD\uFFFD\uFFFD.");
}

}  // namespace
}  // namespace deltatune
