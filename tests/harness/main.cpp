#include <gmock/gmock.h>

#include <filesystem>

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  // The data lies under the working folder, so that a test program can be copied to another checkout.
  if (!std::filesystem::exists(DELTATUNE_TEST_DATA)) std::filesystem::current_path(DELTATUNE_CHECKOUT);
  return RUN_ALL_TESTS();
}
