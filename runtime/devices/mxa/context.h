// One download that is open on the accelerator, and the frames that stream through it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "mxflow/runtime.h"
#include "runtime/devices/mxa/driver.h"
#include "runtime/devices/mxa/flows.h"
#include "runtime/engine/threads/forks.h"

namespace mxflow::runtime {

// What a driver is to download: an mxflow device image, or a DFP from the vendor's compiler.
struct Download {
  std::span<const std::byte> bytes;
  int chips = 0;
  // Those of a vendor's DFP, which share one context. An image has none, and a context for each of its graphs.
  std::span<const Flows> models;
};

// A lane is the ports of one model or graph. Lanes do not wait for each other.
class Context {
 public:
  // Opens context `number` on a module that is locked and configured, downloads graph `index`, and enables its streams.
  Context(const Driver& driver, uint8_t group, uint8_t number, const Download& download, uint8_t index,
          const SessionOptions& options);
  ~Context() { close(); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  const Flows& flows(size_t lane) const { return lanes_[lane].flows; }
  int frames_in_flight() const { return frames_in_flight_; }

  // Sends a frame and receives its outputs. `frame` has each input's bytes, and then room for each output's. Any
  // threads may call it at once: one then sends while another receives, and each gets its own frame's outputs.
  // No port is waited for longer than the timeout. After a failure, nothing tells which outputs are whose, so all
  // frames in flight fail, and all later ones.
  void exchange(size_t lane, std::byte* frame, int timeout_ms);
  bool has_failed() const;
  // Frees the chips for another context, once the frames in flight have ended. Unless it has failed, there must be
  // none.
  void close();

 private:
  struct Lane {
    Flows flows;
    std::mutex sending;
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  std::vector<Flow> read_flows(bool are_outputs) const;
  void stream(bool is_output, uint8_t flow, std::byte* bytes, int timeout_ms);
  std::byte* stream(bool are_outputs, const std::vector<Flow>& flows, std::byte* frame, int timeout_ms);
  void require_working() const;
  void forget_parent();

  const Driver& driver_;
  uint8_t number_;
  std::deque<Lane> lanes_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<std::string> failure_;
  std::atomic<int> frames_in_flight_ = 0;
  bool is_closed_ = false;
  // The process forked during a frame, whose outputs only the parent may receive, or left the threads of MemryX's
  // driver behind.
  bool is_parents_ = false;
  AfterFork after_fork_{[this] { forget_parent(); }};
};

}  // namespace mxflow::runtime
