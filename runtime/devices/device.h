// The interface behind which every device runs models.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "dfp-format/base/limits.h"
#include "dfp-format/graph/program.h"
#include "mxflow/runtime.h"

namespace mxflow::runtime {

class Schedule;

// A model made ready on a device. It is immutable, and needs neither the model nor its file.
class Executable {
 public:
  virtual ~Executable() = default;

  // Each stream moves buffers in and out, submits a frame and waits for it. Together they keep at most `threads` of
  // the host's threads busy. They may outlive the executable.
  virtual std::vector<std::unique_ptr<Stream>> open_streams(int streams, int threads,
                                                            const dfp::Allowance& allowance = {}) const = 0;
  // What its streams run, in which a state finds its ports.
  virtual std::shared_ptr<const Schedule> schedule() const = 0;
};

class Device {
 public:
  virtual ~Device() = default;

  // As users spell it.
  virtual std::string name() const = 0;
  // What it computes with.
  virtual std::string detail() const = 0;
  // The graph that it runs for one of a program's models: by default, the model as it was compiled.
  virtual const ir::Graph& choose(const dfp::Program& program, size_t model) const;
  // Devices with the same key prepare a model alike, so their sessions share one executable. Empty for no sharing.
  virtual std::string sharing_key() const { return name() + ' ' + detail(); }
  // Reads the weights that this device needs, one at a time.
  virtual std::unique_ptr<Executable> prepare(const ir::Graph& model) const = 0;
  // For the graph that it chooses. As the program can be recognised, a device may take what it needs from the cache.
  virtual std::unique_ptr<Executable> prepare_stored(const dfp::Program& program, size_t model) const {
    return prepare(choose(program, model));
  }
};

struct OpenDevice {
  std::unique_ptr<Device> device;
  std::string note;  // As Session::device_note.
};

}  // namespace mxflow::runtime
