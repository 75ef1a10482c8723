#include "runtime/model/id_list.hpp"

#include "tests/support/refusal.hpp"

namespace deltatune {
namespace {

TEST(IdList, ReadsEveryUsualForm) {
  for (const char* text : {"0,17,300", " 0, 17, 300,\n", "0 17\t300", "0\r\n17\r\n\r\n300\r\n", "0;17;300",
                           "[0,17,300]", "[\n  0,\n  17,\n  300\n]\n", "[[0, 17, 300]]", "0,17,,\n300,,,",
                           R"("0","17","300")", "000,017,300"}) {
    EXPECT_EQ(parse_ids(text, "ids"), (std::vector{0, 17, 300})) << text;
  }
}

TEST(IdList, NamesWhatIsWrong) {
  for (const auto& problem :
       std::initializer_list<std::pair<const char*, const char*>>{{"", "empty"},
                                                                  {" [ ] ", "empty"},
                                                                  {"1,,2", "empty entry"},
                                                                  {",1", "empty entry"},
                                                                  {"1\n2\nthree", "line 3, 'three'"},
                                                                  {"1,2.5", "'2.5'"},
                                                                  {"0x10", "'0x10'"},
                                                                  {"1,\"\"", "entry 2"},
                                                                  {"[1, 2", "'[1'"},
                                                                  {"[[1], [2]]", "'1]'"},
                                                                  {"1,-1", "out of range"},
                                                                  {"4294967297", "out of range"}}) {
    EXPECT_TRUE(refuses([&] { parse_ids(problem.first, "ids.txt"); }, {"ids.txt", problem.second}));
  }
}

}  // namespace
}  // namespace deltatune
