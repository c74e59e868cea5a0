// Streams of frames between callbacks, as MemryX's MxAccl runs them.
#pragma once

#include "memx/accl/MxAcclBase.h"

namespace mxflow::memryx {

// A `model_id` of -1 is every model. Destroying it drops the frames in flight.
class __attribute__((visibility("default"))) MxAccl : public MxAcclBase {
 public:
  using MxAcclBase::MxAcclBase;

  // `on_input` returns false at the stream's end. `on_output` gets its frames in order, and its answer is ignored.
  // Each has a thread of its own.
  void connect_stream(Callback on_input, Callback on_output, int stream_id, int model_id = 0);
  int get_num_streams(int model_id = 0) const;
  // It has no effect.
  void set_num_workers(int /*for_inputs*/, int /*for_outputs*/, int /*model_id*/ = 0) const {}

  void start(int model_id = -1);
  // Returns once the streams have ended, or throws what a callback or a frame threw, which stops them all. They can
  // then be started again.
  void wait(int model_id = -1);
  // Asks for no further input. Outside a callback, it then waits.
  void stop(int model_id = -1);

 private:
  class Streams;
  static std::shared_ptr<Streams> make_streams();

  std::shared_ptr<Streams> streams_ = make_streams();
};

}  // namespace mxflow::memryx

namespace MX::Runtime {
using MxAccl = mxflow::memryx::MxAccl;
}
