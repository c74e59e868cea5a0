// A session's hold on a module of chips.
#pragma once

#include <map>
#include <memory>

#include "runtime/devices/mxa/context.h"

namespace mxflow::runtime {

// The sessions of one program share a module, and those of one model its contexts. The last to go closes a context, or
// unlocks the module.
class Lease {
 public:
  // Finds a module that is free or holds this program, and opens the graphs with the given indices on it.
  Lease(const Driver& driver, const Download& download, std::span<const size_t> graphs, const SessionOptions& options);
  ~Lease();
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  int chips() const;
  // Throws if that graph is not among the lease's.
  Context& context(size_t graph) const;

 private:
  class Module;
  void release();

  std::shared_ptr<Module> module_;
  std::map<size_t, std::shared_ptr<Context>> contexts_;
};

}  // namespace mxflow::runtime
