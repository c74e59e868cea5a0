// The options of MemryX's service that shares a module among programs. They have no effect.
#pragma once

#include <cstdint>

namespace MX::RPC {

// The flags are integers, so that the lists of SDK 2.0, which had other members, fit as well as those of 2.2.
struct SchedulerOptions {
  uint32_t frame_limit = 20;
  uint32_t time_limit = 250;
  uint32_t ifmap_queue_size = 16;
  uint32_t ofmap_queue_size = 21;
  uint32_t autoclock_enabled = 0;
  uint32_t autoclock_power_limit_mw = 11500;
  uint32_t autoclock_check_fps_saturation = 0;
  uint32_t autoclock_sample_interval_ms = 50;
  uint32_t autoclock_num_samples = 6;
  uint32_t stop_on_empty = 0;
};

struct ClientOptions {
  bool smoothing = false;
  float fps_target = 0;
};

}  // namespace MX::RPC
