// Sending and receiving frames on the caller's own threads, as MemryX's MxAcclMT does.
#pragma once

#include "memx/accl/MxAcclBase.h"

namespace mxflow::memryx {

// Any threads may send and receive at once. A stream is any number, and its frames come out in order. There is a
// pointer for each port. A timeout is in milliseconds, and 0 waits forever; a call that reaches it returns false.
class __attribute__((visibility("default"))) MxAcclMT : public MxAcclBase {
 public:
  using MxAcclBase::MxAcclBase;

  // `send_input` copies the data, and waits while several of the stream's frames have yet to be computed.
  // `receive_output` throws its frame's error. After a timeout in `run`, its frame may still be there to receive.
#ifdef MXFLOW_MEMRYX_SDK1
  bool send_input(const std::vector<float*>& inputs, int model_id, int stream_id, int /*dfp_id*/ = 0,
                  bool channel_first = false, int32_t timeout = 0) {
    return send(inputs, model_id, stream_id, &channel_first, timeout);
  }
  bool receive_output(const std::vector<float*>& outputs, int model_id, int stream_id, int /*dfp_id*/ = 0,
                      bool channel_first = false, int32_t timeout = 0) {
    return receive(outputs, model_id, stream_id, &channel_first, timeout);
  }
  bool run(const std::vector<float*>& inputs, const std::vector<float*>& outputs, int model_id, int stream_id,
           int /*dfp_id*/ = 0, bool inputs_channel_first = false, bool outputs_channel_first = false,
           int32_t timeout = 0) {
    return send(inputs, model_id, stream_id, &inputs_channel_first, timeout) &&
           receive(outputs, model_id, stream_id, &outputs_channel_first, timeout);
  }
#else
  bool send_input(const std::vector<float*>& inputs, int model_id, int stream_id, int32_t timeout = 0) {
    return send(inputs, model_id, stream_id, nullptr, timeout);
  }
  bool receive_output(const std::vector<float*>& outputs, int model_id, int stream_id, int32_t timeout = 0) {
    return receive(outputs, model_id, stream_id, nullptr, timeout);
  }
  bool run(const std::vector<float*>& inputs, const std::vector<float*>& outputs, int model_id, int stream_id,
           int32_t timeout = 0) {
    return send_input(inputs, model_id, stream_id, timeout) && receive_output(outputs, model_id, stream_id, timeout);
  }
#endif

 private:
  struct Queues;
  static std::shared_ptr<Queues> make_queues();
  // `channel_first` may be null.
  bool send(const std::vector<float*>& inputs, int model_id, int stream_id, const bool* channel_first, int32_t timeout);
  bool receive(const std::vector<float*>& outputs, int model_id, int stream_id, const bool* channel_first,
               int32_t timeout);

  std::shared_ptr<Queues> queues_ = make_queues();
};

}  // namespace mxflow::memryx

namespace MX::Runtime {
using MxAcclMT = mxflow::memryx::MxAcclMT;
}
