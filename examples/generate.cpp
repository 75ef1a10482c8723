// Reads a prompt once, then continues it greedily and, from a fork, by sampling.
#include <deltatune/deltatune.hpp>

#include <iostream>
#include <string>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: example_cpp MODEL cpu|gpu PROMPT\n";
    return 2;
  }
  const auto print = [](deltatune::Token /*token*/, std::string_view text) {
    std::cout << text << std::flush;
    return true;
  };
  try {
    deltatune::LoadOptions options;
    if (std::string(argv[2]) == "cpu") options.device = deltatune::cpu;
    const deltatune::Model model(argv[1], options);

    deltatune::Sequence sequence = model.start();
    sequence.append(model.encode(argv[3]));
    deltatune::Sequence fork = sequence.fork();

    std::cout << "greedy:";
    sequence.generate(12, {}, print);

    deltatune::Sampling sampling;
    sampling.temperature = 0.8F;
    sampling.top_p = 0.95F;
    std::cout << "\nsampled:";
    fork.generate(12, sampling, print);
    std::cout << '\n';
  } catch (const deltatune::Error& error) {
    std::cerr << "error: " << error.what() << '\n';
    return static_cast<int>(error.kind());
  }
}
