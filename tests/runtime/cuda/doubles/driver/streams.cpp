// The order of work: streams, events and graphs.
#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <thread>
#include <utility>

#include "tests/runtime/cuda/doubles/driver/driver.h"
#include "tests/runtime/cuda/doubles/handles.h"

namespace cuda_double {
namespace {

struct Stream;

// The moment at which a stream has run so many of its steps.
struct Point {
  std::shared_ptr<Stream> stream;
  uint64_t steps = 0;
};

struct Step {
  std::vector<Point> after;
  Work work;  // With its ranges among its allocations.
};

struct Graph {
  static constexpr const char *kName = "graph", *kCount = "graphs";
  int device;
  std::vector<Work> nodes;
};

struct ExecutableGraph {
  static constexpr const char *kName = "executable graph", *kCount = "executable_graphs";
  Graph graph;
  Point last_launch;
};

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  Graph graph;
};

struct Stream {
  static constexpr const char *kName = "stream", *kCount = "streams";
  int device = 0;
  bool is_legacy = false;
  bool is_blocking = false;  // It and the legacy stream wait for each other.
  bool destroyed = false;
  uint64_t steps_run = 0;
  std::deque<Step> queue;
  std::optional<Capture> capture;
};

using Clock = std::chrono::steady_clock;

struct Event {
  static constexpr const char *kName = "event", *kCount = "events";
  int device;
  bool is_timed;
  bool is_captured = false;
  Point point;
  std::shared_ptr<Clock::time_point> time;
};

using Streams = Handles<CUstream, Stream>;
using Events = Handles<CUevent, Event>;
using Graphs = Handles<CUgraph, Graph>;
using ExecutableGraphs = Handles<CUgraphExec, ExecutableGraph>;

thread_local CUstreamCaptureMode thread_capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local const char* running_name = nullptr;

// With the legacy streams, and destroyed ones that still have work.
std::vector<std::shared_ptr<Stream>>& every_stream() {
  static auto* const all = new std::vector<std::shared_ptr<Stream>>;
  return *all;
}

std::shared_ptr<Stream> find_stream(const char* call, CUstream handle) {
  const int device = require_context(call);
  if (handle == CU_STREAM_PER_THREAD) breach(call, "the per-thread stream is not modelled");
  if (handle != nullptr && handle != CU_STREAM_LEGACY) {
    auto stream = Streams::all().get(call, handle);
    if (stream->device != device) breach(call, "the stream belongs to another context than the current one");
    return stream;
  }
  for (const auto& stream : every_stream()) {
    if (stream->is_legacy && stream->device == device) return stream;
  }
  return every_stream().emplace_back(std::make_shared<Stream>(Stream{.device = device, .is_legacy = true}));
}

Point end_of(const std::shared_ptr<Stream>& stream) { return {stream, stream->steps_run + stream->queue.size()}; }

bool is_reached(const Point& point) { return !point.stream || point.stream->steps_run >= point.steps; }

void reach(const Point& point) {
  while (!is_reached(point)) {
    const Step step = std::move(point.stream->queue.front());
    for (const Point& earlier : step.after) reach(earlier);
    if (step.work.run) {
      refresh_wrong_results();
      running_name = step.work.name.c_str();
      step.work.run();
      running_name = nullptr;
    }
    for (const auto& allocation : step.work.allocations) {
      check_margins(step.work.name, *allocation);
      --allocation->queued_uses;
    }
    if (step.work.module) --step.work.module->queued_uses;
    point.stream->queue.pop_front();
    ++point.stream->steps_run;
  }
}

Point append(const char* call, const std::shared_ptr<Stream>& stream, Step step) {
  for (const auto& other : every_stream()) {
    const bool tied = (stream->is_legacy && other->is_blocking) || (stream->is_blocking && other->is_legacy);
    if (!tied || other->device != stream->device) continue;
    if (other->capture) breach(call, "the legacy stream is used while a blocking stream is capturing");
    step.after.push_back(end_of(other));
  }
  Work& work = step.work;
  const auto is_gone = [](const auto& resource) { return resource && !resource->alive; };
  if (std::ranges::any_of(work.allocations, is_gone)) breach(call, "memory of " + work.name + " has been freed");
  if (is_gone(work.module)) breach(call, "the module of " + work.name + " has been unloaded");
  for (const Range& range : work.ranges) {
    work.allocations.push_back(allocation_of(work.name.c_str(), range, stream->device));
  }
  for (const auto& allocation : work.allocations) ++allocation->queued_uses;
  if (work.module) ++work.module->queued_uses;
  stream->queue.push_back(std::move(step));
  return end_of(stream);
}

std::shared_ptr<Event> uncaptured_event(const char* call, CUevent handle) {
  require_context(call);
  auto event = Events::all().get(call, handle);
  if (event->is_captured) breach(call, "the event was last recorded in a capture");
  return event;
}

}  // namespace

const char* running_work() { return running_name; }

void require_no_capture(const char* call) {
  const auto lock = lock_driver();
  if (thread_capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& stream : every_stream()) {
    if (!stream->capture || stream->capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
    if (stream->capture->thread == std::this_thread::get_id()) breach(call, "this thread is capturing");
    if (stream->capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
        thread_capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
      breach(call, "another thread is capturing in the global mode");
    }
  }
}

bool is_capturing(const char* call, CUstream stream) {
  const auto lock = lock_driver();
  return find_stream(call, stream)->capture.has_value();
}

void submit(const char* call, CUstream handle, Work work) {
  const auto stream = find_stream(call, handle);
  if (!stream->capture) {
    append(call, stream, {{}, std::move(work)});
    return;
  }
  for (const Range& range : work.ranges) allocation_of(work.name.c_str(), range, stream->device);
  stream->capture->graph.nodes.push_back(std::move(work));
}

void enqueue(const char* call, CUstream stream, const std::vector<Range>& ranges, std::function<void()> work) {
  const auto lock = lock_driver();
  std::vector<Range> used;
  for (const Range& range : ranges) {
    require_device_memory(call, range);
    if (range.bytes > 0) used.push_back(range);
  }
  submit(call, stream, {.name = call, .ranges = std::move(used), .run = std::move(work)});
}

void synchronize(const char* call, CUstream handle) {
  const auto stream = find_stream(call, handle);
  if (stream->capture) breach(call, "the stream is capturing");
  require_no_capture(call);
  reach(append(call, stream, {}));
}

}  // namespace cuda_double

using namespace cuda_double;

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  const Call call(__func__);
  if (call) return call.status;
  if (flags > CU_STREAM_NON_BLOCKING) breach(__func__, "the flags are invalid");
  const Stream stream = {.device = require_context(__func__), .is_blocking = flags == CU_STREAM_DEFAULT};
  *handle = Streams::all().add(every_stream().emplace_back(std::make_shared<Stream>(stream)));
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle) {
  const Call call(__func__);
  if (call) return call.status;
  if (is_capturing(__func__, handle)) breach(__func__, "the stream is capturing");
  Streams::all().remove(__func__, handle)->destroyed = true;
  std::erase_if(every_stream(), [](const auto& stream) { return stream->destroyed && stream->queue.empty(); });
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
  const Call call(__func__);
  synchronize(__func__, handle);
  return call.status;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags) {
  const Call call(__func__);
  if (call) return call.status;
  if (flags != CU_EVENT_WAIT_DEFAULT) breach(__func__, "the flags are not modelled");
  const auto stream = find_stream(__func__, handle);
  const auto event = uncaptured_event(__func__, event_handle);
  if (stream->capture) breach(__func__, "a capturing stream waits for work outside its capture");
  append(__func__, stream, {{event->point}});
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  const Call call(__func__);
  if (call) return call.status;
  if (flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) breach(__func__, "the flags are not modelled");
  const Event event = {require_context(__func__), !(flags & CU_EVENT_DISABLE_TIMING)};
  *handle = Events::all().add(std::make_shared<Event>(event));
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent handle) {
  const Call call(__func__);
  if (call) return call.status;
  require_context(__func__);
  Events::all().remove(__func__, handle);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  const Call call(__func__);
  if (call) return call.status;
  const auto stream = find_stream(__func__, stream_handle);
  const auto event = Events::all().get(__func__, handle);
  if (event->device != stream->device) breach(__func__, "the event and the stream belong to different contexts");
  event->is_captured = stream->capture.has_value();
  if (event->is_captured) return CUDA_SUCCESS;
  event->time = std::make_shared<Clock::time_point>();
  event->point = append(__func__, stream, {.work = {.run = [time = event->time] { *time = Clock::now(); }}});
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent handle) {
  const Call call(__func__);
  require_no_capture(__func__);
  reach(uncaptured_event(__func__, handle)->point);
  return call.status;
}

// Programs built for CUDA 12.8 or later call the second version, and older ones the first.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}

extern "C" CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start_handle, CUevent end_handle) {
  const Call call(__func__);
  if (call) return call.status;
  const auto start = uncaptured_event(__func__, start_handle);
  const auto end = uncaptured_event(__func__, end_handle);
  if (!start->is_timed || !end->is_timed) breach(__func__, "an event was made without timing");
  if (!start->time || !end->time) breach(__func__, "an event has never been recorded");
  if (!is_reached(start->point) || !is_reached(end->point)) return CUDA_ERROR_NOT_READY;
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  const Call call(__func__);
  if (!call) std::swap(*mode, thread_capture_mode);
  return call.status;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  const Call call(__func__);
  if (call) return call.status;
  const auto stream = find_stream(__func__, handle);
  if (stream->is_legacy) breach(__func__, "the legacy stream cannot capture");
  if (stream->capture) breach(__func__, "the stream is already capturing");
  stream->capture = {mode, std::this_thread::get_id(), {stream->device}};
  count("captures");
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  const Call call(__func__);
  auto capture = std::exchange(find_stream(__func__, handle)->capture, std::nullopt);
  if (!capture) breach(__func__, "the stream is not capturing");
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != std::this_thread::get_id()) {
    breach(__func__, "another thread began the capture");
  }
  *graph = call ? nullptr : Graphs::all().add(std::make_shared<Graph>(std::move(capture->graph)));
  return call.status;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph handle, unsigned long long flags) {
  const Call call(__func__);
  if (call) return call.status;
  if (flags != 0) breach(__func__, "the flags are not modelled");
  require_no_capture(__func__);
  const auto graph = Graphs::all().get(__func__, handle);
  if (graph->device != require_context(__func__)) breach(__func__, "the graph belongs to another context");
  *executable = ExecutableGraphs::all().add(std::make_shared<ExecutableGraph>(ExecutableGraph{*graph}));
  count("instantiations");
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream_handle) {
  const Call call(__func__);
  if (call) return call.status;
  const auto stream = find_stream(__func__, stream_handle);
  const auto executable = ExecutableGraphs::all().get(__func__, handle);
  if (stream->capture) breach(__func__, "the stream is capturing");
  if (executable->graph.device != stream->device) breach(__func__, "the graph belongs to another context");
  append(__func__, stream, {{executable->last_launch}});
  for (const Work& node : executable->graph.nodes) append(__func__, stream, {{}, node});
  executable->last_launch = end_of(stream);
  count("graph_launches");
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph handle) {
  const Call call(__func__);
  if (!call) Graphs::all().remove(__func__, handle);
  return call.status;
}

CUresult cuGraphExecDestroy(CUgraphExec handle) {
  const Call call(__func__);
  if (call) return call.status;
  require_no_capture(__func__);
  ExecutableGraphs::all().remove(__func__, handle);
  return CUDA_SUCCESS;
}
