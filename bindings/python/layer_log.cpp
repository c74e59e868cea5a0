// The layers that a session's streams have run.
#include "bindings/python/layer_log.h"

#include <mutex>

#include "bindings/python/interpreter.h"

namespace mxflow::python {

struct LayerLog::Entries {
  using Clock = std::chrono::steady_clock;
  using Microseconds = std::chrono::duration<double, std::micro>;
  static constexpr size_t kMost = 1'000'000;

  struct Entry {
    Layer layer;
    int stream;
    Microseconds start;
    Microseconds duration;
  };

  void add(const LayerRun& run, int stream) {
    const std::lock_guard lock(mutex);
    if (is_open && all.size() < kMost) all.push_back({run.layer, stream, run.start - origin, run.end - run.start});
  }

  std::vector<Entry> close() {
    const std::lock_guard lock(mutex);
    is_open = false;
    return std::move(all);
  }

  Clock::time_point origin = Clock::now();
  std::mutex mutex;
  bool is_open = true;
  std::vector<Entry> all;
};

LayerLog::LayerLog(Session& session) : entries_(std::make_shared<Entries>()) {
  for (int stream = 0; stream < session.streams(); ++stream) {
    session.stream(stream).observe([entries = entries_, stream](const LayerRun& run) { entries->add(run, stream); });
  }
}

nb::list LayerLog::take() {
  nb::list entries;
  for (const auto& [layer, stream, start, duration] : entries_->close()) {
    entries.append(nb::make_tuple(text(layer.name), text(layer.operators), text(layer.kernel), stream, start.count(),
                                  duration.count()));
  }
  return entries;
}

}  // namespace mxflow::python
