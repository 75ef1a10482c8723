#pragma once

namespace deltatune {

/// It has the format's tags as tokens, and the template of Qwen3.5 from 4B on.
constexpr const char* tagged_model = DELTATUNE_TEST_DATA "/tiny-gguf/grouped-Q4_K_M.gguf";

constexpr const char* hello = R"([{"role": "user", "content": "Hello"}])";

}  // namespace deltatune
