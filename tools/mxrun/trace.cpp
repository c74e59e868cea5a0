// Recording frames and layers as a trace.
#include "tools/mxrun/trace.h"

#include "dfp-format/base/file.h"
#include "dfp-format/core/tensor_type.h"
#include "tools/cli/json.h"

namespace mxflow::tools {
namespace {

std::string name_event(const char* kind, size_t track, const std::string& name) {
  return Json::object(
             {{"ph", "M"}, {"pid", 1}, {"tid", track}, {"name", kind}, {"args", Json::object({{"name", name}})}})
      .text();
}

bool is_same_work(const Layer& a, const Layer& b) {
  return a.output_shape == b.output_shape && a.flops == b.flops && a.kernel == b.kernel;
}

// The members of a layer's event, apart from its times.
std::string describe(const Layer& layer) {
  const Json details = Json::object({{"operators", layer.operators},
                                     {"kernel", layer.kernel},
                                     {"output_shape", dfp::to_string(layer.output_shape)},
                                     {"flops", layer.flops}});
  return fmt::format(R"("cat":"layer","name":{},"args":{})",
                     Json(layer.name.empty() ? layer.kernel : layer.name).text(), details.text());
}

}  // namespace

Trace::Trace(int streams, size_t most_events) : events_per_track_(most_events / streams), tracks_(streams) {
  for (Track& track : tracks_) track.layer_events.reserve(events_per_track_);
}

bool Trace::has_room(Track& track) const {
  if (track.layer_events.size() + track.frame_events.size() >= events_per_track_) {
    track.full = true;
    if (!track.frame_events.empty()) track.layer_events.resize(track.finished_layers);
  }
  return !track.full;
}

void Trace::add(int stream, const LayerRun& run) {
  Track& track = tracks_[stream];
  if (!has_room(track)) return;
  auto [latest, is_new] = track.latest.try_emplace(run.id);
  if (is_new || !is_same_work(track.layers[latest->second], run.layer)) {
    latest->second = track.layers.size();
    track.layers.push_back(run.layer);
  }
  track.layer_events.push_back({static_cast<int64_t>(latest->second), run.start, run.end});
}

void Trace::add(const FrameRun& run) {
  Track& track = tracks_[run.stream];
  if (!has_room(track)) return;
  track.frame_events.push_back({run.frame, run.start, run.end});
  track.finished_layers = track.layer_events.size();
}

int64_t Trace::frames_kept() const {
  int64_t frames = 0;
  for (const Track& track : tracks_) frames += static_cast<int64_t>(track.frame_events.size());
  return frames;
}

void Trace::write(const std::string& path, const std::string& title) const {
  dfp::OutputFile file(path);
  std::string text = "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n" + name_event("process_name", 1, title);
  for (size_t stream = 0; stream < tracks_.size(); ++stream) {
    const Track& track = tracks_[stream];
    const auto append = [&](const Event& event, const std::string& members) {
      text +=
          fmt::format(",\n{{\"ph\":\"X\",\"pid\":1,\"tid\":{},\"ts\":{:.3f},\"dur\":{:.3f},{}}}", stream + 1,
                      1e3 * milliseconds(event.start - origin_), 1e3 * milliseconds(event.end - event.start), members);
      if (text.size() < size_t{1} << 16) return;
      file.write(text);
      text.clear();
    };
    text += ",\n" + name_event("thread_name", stream + 1, fmt::format("stream {}", stream));
    for (const Event& event : track.frame_events) {
      append(event, fmt::format(R"("cat":"frame","name":"frame","args":{{"frame":{}}})", event.number));
    }
    std::vector<std::string> descriptions;
    descriptions.reserve(track.layers.size());
    for (const Layer& layer : track.layers) descriptions.push_back(describe(layer));
    for (const Event& event : track.layer_events) append(event, descriptions[event.number]);
  }
  file.write(text + "\n]}\n");
  file.commit();
}

}  // namespace mxflow::tools
