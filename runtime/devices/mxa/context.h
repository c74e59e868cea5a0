// One graph that is open on the accelerator, and the frames that stream through it.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <vector>

#include "dfp-format/accelerator/wire.h"
#include "mxflow/runtime.h"
#include "runtime/devices/mxa/driver.h"
#include "runtime/engine/threads/forks.h"

namespace mxflow::runtime {

// What a driver is to download: an mxflow device image, or a DFP from the vendor's compiler.
struct Download {
  std::span<const std::byte> bytes;
  std::string path;  // In place of the bytes.
  int chips = 0;     // 0 takes all of a module's.
  // Equal for equal programs, which share a module.
  std::string identity;
};

class Context {
 public:
  // Opens context `number` on a module that is locked and configured, downloads graph `index`, and enables its streams.
  Context(const Driver& driver, uint8_t group, uint8_t number, const Download& download, uint8_t index,
          const SessionOptions& options);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  uint8_t number() const { return number_; }
  const std::vector<mxa::WirePort>& inputs() const { return inputs_; }
  const std::vector<mxa::WirePort>& outputs() const { return outputs_; }

  // Sends a frame and receives its outputs. `frame` has each input's bytes, and then room for each output's. Any
  // threads may call it at once: one then sends while another receives, and each gets its own frame's outputs.
  // No call to the driver takes longer than the timeout. After one fails, nothing tells which outputs are whose, so all
  // frames in flight fail, and all later ones.
  void exchange(std::byte* frame, int timeout_ms);
  size_t frame_bytes() const;
  bool has_failed() const;

 private:
  std::vector<mxa::WirePort> read_ports(bool are_outputs) const;
  void read_dummy_channels(uint8_t flow, mxa::WirePort& port) const;
  std::byte* stream(bool are_outputs, std::byte* frame, int timeout_ms);
  void require_working() const;
  void forget_parent();

  const Driver& driver_;
  uint8_t number_;
  std::vector<mxa::WirePort> inputs_;
  std::vector<mxa::WirePort> outputs_;

  std::mutex sending_;
  uint64_t sent_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t received_ = 0;
  std::optional<std::string> failure_;
  std::atomic<int> frames_in_flight_ = 0;
  bool is_parents_ = false;  // The process forked during a frame, whose outputs only the parent may receive.
  AfterFork after_fork_{[this] { forget_parent(); }};
};

}  // namespace mxflow::runtime
