// A session's hold on modules of chips.
#pragma once

#include <map>
#include <memory>

#include "runtime/devices/mxa/context.h"

namespace mxflow::runtime {

// The sessions of one program share modules and their contexts. The last to go closes a context, or unlocks a module.
class Lease {
 public:
  // Opens the graphs, or the vendor's models, with the given indices on each of the modules. If none is named, it finds
  // one that holds this program or is free.
  Lease(const Driver& driver, const Download& download, std::span<const int> groups, std::span<const size_t> graphs,
        const SessionOptions& options);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  // Throws if that graph is not among the lease's.
  const Flows& flows(size_t graph) const;
  // As Context::exchange, on the module that has the fewest of that graph's frames. Equals take turns.
  void exchange(size_t graph, std::byte* frame, int timeout_ms) const;

 private:
  class Module;
  struct Route {
    std::vector<std::shared_ptr<Context>> contexts;  // One for each module.
    size_t lane = 0;
    mutable std::atomic<size_t> turn = 0;
  };

  void release();

  std::vector<std::shared_ptr<Module>> modules_;
  std::map<size_t, Route> routes_;  // By graph.
};

}  // namespace mxflow::runtime
