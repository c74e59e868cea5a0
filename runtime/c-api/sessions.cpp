// Sessions, frames and connections, for C.
#include <algorithm>

#include <mutex>
#include <utility>
#include "mxflow/connection.h"
#include "runtime/c-api/handles.h"

using namespace mxflow;
using namespace mxflow::c_api;

struct mxflow_canceller {
  std::stop_source source;
};

struct mxflow_connection {
  struct Ended {};  // Thrown where `on_output` ends it.

  void start(Session& session, const mxflow_connection_options& options) {
    const std::lock_guard lock(mutex_);
    connection_ = std::make_unique<Connection>(
        session,
        [=](std::vector<Tensor>& inputs) { return call(options.on_input, "on_input", options.context, inputs); },
        [=](std::vector<Tensor>& outputs) {
          if (!call(options.on_output, "on_output", options.context, outputs)) throw Ended();
        },
        static_cast<int>(std::min<size_t>(options.depth, INT32_MAX)));
    started_ = connection_.get();
  }

  // A callback may ask before `start` has returned, and while the connection is being destroyed.
  Connection& get() {
    const std::lock_guard lock(mutex_);
    return *started_;
  }

 private:
  // Returns whether to go on.
  template <class Callback>
  static bool call(Callback callback, const char* name, void* context, std::vector<Tensor>& tensors) {
    mxflow_tensors lent{std::move(tensors)};
    const int verdict = callback(context, &lent);
    tensors = std::move(lent.list);
    if (verdict != MXFLOW_CONTINUE && verdict != MXFLOW_END) {
      throw CallbackFailure(fmt::format("`{}` returned {}", name, verdict));
    }
    return verdict == MXFLOW_CONTINUE;
  }

  std::mutex mutex_;
  Connection* started_ = nullptr;
  std::unique_ptr<Connection> connection_;
};

namespace {

SessionOptions session_options(const mxflow_session_options& given) {
  SessionOptions options{
      .model = given.model, .threads = given.threads, .winograd = given.no_winograd == 0, .half = given.half != 0};
  options.limits = {given.max_memory, given.timeout_ms};
  if (given.device != nullptr) options.device = given.device;
  if (given.streams != 0) options.streams = given.streams;
  if (given.device_timeout_ms != 0) options.device_timeout_ms = given.device_timeout_ms;
  options.chips = given.chips;
  options.tf32 = given.tf32 != 0;
  require_defaults(&given, offsetof(mxflow_session_options, reserved), sizeof given);
  return options;
}

RunOptions run_options(const mxflow_run_options* given) {
  const auto [size, canceller, state, gpu] = read_options(given);
  return {.stop = canceller != nullptr ? canceller->source.get_token() : std::stop_token(),
          .state = state != nullptr ? &state->state : nullptr,
          .gpu = gpu != nullptr ? &gpu->ports : nullptr};
}

std::vector<TensorView> views_of(const mxflow_view* inputs, size_t count, const RunOptions& options) {
  std::vector<TensorView> views;
  views.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    with_context([&] { return fmt::format("input {}", index); },
                 [&] {
                   const mxflow_view& view = (&required(inputs, "inputs"))[index];
                   const bool is_left_out = options.state != nullptr && view.type == 0 && view.data == nullptr;
                   views.push_back(is_left_out ? TensorView() : view_of(view));
                 });
  }
  return views;
}

}  // namespace

mxflow_status mxflow_canceller_create(mxflow_canceller** canceller) {
  return create(canceller, "canceller", [] { return std::make_unique<mxflow_canceller>(); });
}

void mxflow_canceller_cancel(mxflow_canceller* canceller) {
  if (canceller != nullptr) canceller->source.request_stop();
}

void mxflow_canceller_free(mxflow_canceller* canceller) { delete canceller; }

mxflow_status mxflow_session_open(const mxflow_program* program, const mxflow_session_options* options,
                                  mxflow_session** session) {
  return create(session, "session", [&] {
    return std::make_unique<mxflow_session>(required(program, "program").program,
                                            session_options(read_options(options)));
  });
}

void mxflow_session_free(mxflow_session* session) { delete session; }

const mxflow_model* mxflow_session_model(const mxflow_session* session) {
  return session != nullptr ? &session->model : nullptr;
}

const char* mxflow_session_device(const mxflow_session* session) {
  return session != nullptr ? session->session.device().c_str() : "";
}

const char* mxflow_session_device_note(const mxflow_session* session) {
  return session != nullptr ? session->session.device_note().c_str() : "";
}

mxflow_status mxflow_session_seed(mxflow_session* session, uint64_t seed) {
  return guard([&] { required(session, "session").session.seed(seed); });
}

mxflow_status mxflow_session_run(mxflow_session* session, const mxflow_view* inputs, size_t input_count,
                                 mxflow_tensors* outputs, const mxflow_run_options* options) {
  return guard([&] {
    Session& target = required(session, "session").session;
    const RunOptions known = run_options(options);
    target.run(views_of(inputs, input_count, known), required(outputs, "outputs").list, known);
  });
}

mxflow_status mxflow_session_submit(mxflow_session* session, int32_t stream, const mxflow_view* inputs,
                                    size_t input_count, mxflow_tensors* outputs, const mxflow_run_options* options) {
  return guard([&] {
    Stream& target = required(session, "session").session.stream(stream);
    const RunOptions known = run_options(options);
    target.submit(views_of(inputs, input_count, known), required(outputs, "outputs").list, known);
  });
}

mxflow_status mxflow_session_wait(mxflow_session* session, int32_t stream) {
  return guard([&] { required(session, "session").session.stream(stream).wait(); });
}

mxflow_status mxflow_session_connect(mxflow_session* session, const mxflow_connection_options* options,
                                     mxflow_connection** connection) {
  const mxflow_status status = create(connection, "connection", [] { return std::make_unique<mxflow_connection>(); });
  if (status != MXFLOW_OK) return status;
  const mxflow_status started = guard([&] {
    const mxflow_connection_options known = read_options(options);
    if (known.on_input == nullptr || known.on_output == nullptr) invalid("a connection needs both of its callbacks");
    (*connection)->start(required(session, "session").session, known);
  });
  if (started != MXFLOW_OK) delete std::exchange(*connection, nullptr);
  return started;
}

void mxflow_connection_stop(mxflow_connection* connection) {
  if (connection != nullptr) connection->get().stop();
}

void mxflow_connection_cancel(mxflow_connection* connection) {
  if (connection != nullptr) connection->get().cancel();
}

mxflow_status mxflow_connection_wait(mxflow_connection* connection) {
  return guard([&] {
    try {
      required(connection, "connection").get().wait();
    } catch (const mxflow_connection::Ended&) {
      return;
    }
  });
}

void mxflow_connection_free(mxflow_connection* connection) { delete connection; }
