// A module's lock at MemryX's service mxa_manager, whose clients do not heed the driver's.
#pragma once

#include <cstdint>
#include <string>

#include "dfp-format/platform/local_socket.h"
#include "runtime/engine/threads/forks.h"

namespace mxflow::runtime {

class ManagerLock {
 public:
  ManagerLock() = default;
  ~ManagerLock();
  ManagerLock(const ManagerLock&) = delete;
  ManagerLock& operator=(const ManagerLock&) = delete;

  // False if a client of the service has the module. Where the service does not run, there is nothing to take.
  bool try_lock(uint32_t module, int timeout_ms);

 private:
  platform::LocalSocket socket_;
  uint32_t client_ = 0;
  uint32_t module_ = 0;
  bool is_locked_ = false;
  int fork_depth_ = fork_depth();
};

}  // namespace mxflow::runtime
