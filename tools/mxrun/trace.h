// Recording frames and layers as a trace in Chrome's trace-event JSON, which Perfetto opens.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "mxflow/runtime.h"
#include "tools/mxrun/benchmark.h"

namespace mxflow::tools {

inline constexpr size_t kMostTraceEvents = 200'000;

// Each stream is a track with an equal share of `most_events`, and keeps its first frames, as many as fit whole.
// If not even one does, it keeps that frame's first layers.
// Each stream's thread may call `add` for that stream at any time.
class Trace {
 public:
  explicit Trace(int streams, size_t most_events = kMostTraceEvents);

  // A frame comes after its layers.
  void add(int stream, const LayerRun& run);
  void add(const FrameRun& run);

  int64_t frames_kept() const;
  // Writes the file whole or not at all.
  void write(const std::string& path, const std::string& title) const;

 private:
  struct Event {
    int64_t number;  // Of a frame, or an index into the track's `layers`.
    Clock::time_point start;
    Clock::time_point end;
  };
  struct Track {
    std::vector<Layer> layers;        // A layer is added again whenever it changes, as its shapes may.
    std::map<size_t, size_t> latest;  // By a layer's id, its last index in `layers`.
    std::vector<Event> layer_events;
    std::vector<Event> frame_events;
    size_t finished_layers = 0;  // The layer events that belong to frames in `frame_events`.
    bool full = false;
  };

  // Whether the track can take another event. If not, it drops its unfinished frame, unless that is its first.
  bool has_room(Track& track) const;

  size_t events_per_track_;
  std::vector<Track> tracks_;
  Clock::time_point origin_ = Clock::now();
};

}  // namespace mxflow::tools
