// The place in the cache of what one model compiles to.
#pragma once

#include "dfp-format/cache/cache.h"

namespace mxflow::cache {

struct KeptProgram {
  Descriptor file;                   // The DFP.
  std::vector<std::string> sources;  // The files that it is compiled from.
  std::vector<std::string> remarks;  // What the compiler had to say.
};

// It is made before the model is compiled, so that it can tell whether a file changed meanwhile.
class ProgramEntry {
 public:
  using Sink = std::function<void(std::span<const std::byte>)>;

  // `compiler` is its build identity, and `settings` are all else that decides the program. `name` is the model's path,
  // unless there are `bytes`.
  ProgramEntry(const std::string& compiler, const std::vector<std::string>& settings, std::string name,
               std::optional<std::span<const std::byte>> bytes);

  std::optional<KeptProgram> find();

  // To be called before the compiler reads a file of external data, with the location that the model gives it.
  void add_data(const std::string& location);
  // `write` gives the DFP's bytes in order.
  std::optional<KeptProgram> keep(const std::function<void(const Sink&)>& write,
                                  const std::vector<std::string>& remarks);

 private:
  // What the model's files are at present.
  struct Files {
    std::vector<std::string> paths;
    std::vector<std::string> key;
    std::vector<std::string> stamps;  // They also tell of a change that was undone.
    uint64_t bytes = 0;
    bool is_whole = true;
  };
  void add_file(const std::string& path, Files& files);
  void add_data(const std::string& location, Files& files);

  std::unique_ptr<Cache> cache_;  // Null if nothing is to be kept.
  std::string name_;
  bool is_file_;
  Files model_;
  Files before_;
  std::vector<std::string> locations_;
};

}  // namespace mxflow::cache
