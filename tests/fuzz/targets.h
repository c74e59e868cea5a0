// The parsers under fuzzing. Each takes any bytes, and goes on to run what it accepts.
#pragma once

#include <random>
#include <span>
#include <string>
#include <string_view>

namespace mxflow::fuzz {

using Random = std::minstd_rand;

struct Target {
  std::string_view name;
  // Throws Error for a file that it refuses.
  void (*run)(std::string_view file);
  // Changes a file within its structure. It returns false if it cannot read that, and may be null.
  bool (*mutate)(std::string& file, Random& random);
};

std::span<const Target> targets();

// Whether the file was accepted. Any exception but an Error about the file comes out of this.
bool try_file(const Target& target, std::string_view file);

}  // namespace mxflow::fuzz
