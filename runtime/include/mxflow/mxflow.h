/* The runtime for C, and for any language that can call C. The C++ headers say more of each object.
 *
 * A function that can fail returns a status, and never throws or aborts. It sets its handle result to NULL on failure.
 * A handle from `load`, `open`, `create`, `copy` or `connect` is the caller's, who frees it once. Freeing NULL is fine.
 *
 * A struct that starts with `struct_size` may grow. Fill it with zeros, which are the defaults, and set that member to
 * its `sizeof`. NULL stands for options that are all default. */
#ifndef MXFLOW_MXFLOW_H
#define MXFLOW_MXFLOW_H

#include <stddef.h>
#include <stdint.h>

#include "mxflow/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

typedef enum mxflow_status {
  MXFLOW_OK = 0,
  MXFLOW_INVALID = 1,     /* The model, file or argument is wrong. */
  MXFLOW_UNSUPPORTED = 2, /* It is valid, but mxflow does not implement it. */
  MXFLOW_RESOURCE = 3,    /* Memory, disk space or the like ran out. */
  MXFLOW_DEVICE = 4,      /* A device is missing or failed. */
  MXFLOW_INTERNAL = 5,    /* A bug in mxflow. */
  MXFLOW_CANCELLED = 6,
  MXFLOW_CALLBACK = 7 /* A callback reported a failure. */
} mxflow_status;

/* The cause of this thread's last failure. It is valid until its next one, and is never NULL. */
MXFLOW_API const char* mxflow_error_message(void);
MXFLOW_API const char* mxflow_version(void);

/* ---- Tensors ---- */

/* The numbers are ONNX's. */
enum {
  MXFLOW_FLOAT32 = 1,
  MXFLOW_UINT8 = 2,
  MXFLOW_INT8 = 3,
  MXFLOW_UINT16 = 4,
  MXFLOW_INT16 = 5,
  MXFLOW_INT32 = 6,
  MXFLOW_INT64 = 7,
  MXFLOW_BOOL = 9,
  MXFLOW_FLOAT16 = 10,
  MXFLOW_FLOAT64 = 11,
  MXFLOW_UINT32 = 12,
  MXFLOW_UINT64 = 13,
  MXFLOW_BFLOAT16 = 16
};

/* A dense row-major tensor. It owns nothing. */
typedef struct mxflow_view {
  int32_t type;
  size_t rank;
  const int64_t* shape;
  const void* data;
} mxflow_view;

/* A list of tensors, such as a frame's outputs. Their memory is reused from frame to frame. One thread at a time. */
typedef struct mxflow_tensors mxflow_tensors;

MXFLOW_API mxflow_status mxflow_tensors_create(mxflow_tensors** tensors);
MXFLOW_API void mxflow_tensors_free(mxflow_tensors* tensors);
/* 0 for NULL. */
MXFLOW_API size_t mxflow_tensors_count(const mxflow_tensors* tensors);
/* The view is valid until the list changes. */
MXFLOW_API mxflow_status mxflow_tensors_get(const mxflow_tensors* tensors, size_t index, mxflow_view* view);
/* Makes frames write that output straight into the caller's memory, or fail if it is too small. */
MXFLOW_API mxflow_status mxflow_tensors_borrow(mxflow_tensors* tensors, size_t index, void* memory, size_t bytes);
/* Gives that tensor a type and a shape, and tells where to write its elements. */
MXFLOW_API mxflow_status mxflow_tensors_resize(mxflow_tensors* tensors, size_t index, int32_t type,
                                               const int64_t* shape, size_t rank, void** data);

/* ---- Programs: immutable, for any threads ---- */

typedef struct mxflow_program mxflow_program;
/* A model's name and ports. It lives as long as the program or session that it came from. */
typedef struct mxflow_model mxflow_model;

typedef struct mxflow_port {
  size_t struct_size;
  const char* name;
  int32_t type;
  int32_t rank;                       /* -1 if it is open. */
  const int64_t* shape;               /* -1 for an open size. */
  const char* const* dimension_names; /* "" where there is none. */
} mxflow_port;

MXFLOW_API mxflow_status mxflow_program_load(const char* path, mxflow_program** program);
/* Copies the bytes. */
MXFLOW_API mxflow_status mxflow_program_load_memory(const void* bytes, size_t size, mxflow_program** program);
/* Its sessions may outlive it. */
MXFLOW_API void mxflow_program_free(mxflow_program* program);
/* 0 for a vendor's DFP, whose ports only a session can tell, and for NULL. */
MXFLOW_API size_t mxflow_program_model_count(const mxflow_program* program);
MXFLOW_API mxflow_status mxflow_program_model(const mxflow_program* program, size_t index, const mxflow_model** model);

/* For NULL, these three give "" and 0. */
MXFLOW_API const char* mxflow_model_name(const mxflow_model* model);
MXFLOW_API size_t mxflow_model_input_count(const mxflow_model* model);
MXFLOW_API size_t mxflow_model_output_count(const mxflow_model* model);
MXFLOW_API mxflow_status mxflow_model_input(const mxflow_model* model, size_t index, mxflow_port* port);
MXFLOW_API mxflow_status mxflow_model_output(const mxflow_model* model, size_t index, mxflow_port* port);

/* ---- Sessions: for any threads ---- */

typedef struct mxflow_session mxflow_session;

typedef struct mxflow_session_options {
  size_t struct_size;
  const char* device;        /* Such as "cpu" or "cuda:1". NULL is "auto". */
  size_t model;              /* An index into the program's models. */
  int32_t threads;           /* In all. 0 takes what the process may use. */
  int32_t streams;           /* Frames that run at once. 0 is 1. */
  int32_t no_winograd;       /* Other than 0 turns Winograd's methods off. */
  int32_t device_timeout_ms; /* 0 is 30,000. */
  int32_t chips;             /* If not 0, what the DFP must be compiled for. */
  int32_t half;              /* Other than 0 lets a GPU compute in half precision. */
  uint64_t max_memory;       /* Bytes of tensors. 0 is all that the machine has. */
  int64_t timeout_ms;        /* For a frame. 0 is none. */
  int32_t tf32;              /* Other than 0 lets an NVIDIA GPU multiply float32 on its tensor cores. */
  int32_t reserved;          /* 0. */
} mxflow_session_options;

/* Once it is cancelled, from any thread, the frames that were given it end with MXFLOW_CANCELLED, now and later. */
typedef struct mxflow_canceller mxflow_canceller;

MXFLOW_API mxflow_status mxflow_canceller_create(mxflow_canceller** canceller);
MXFLOW_API void mxflow_canceller_cancel(mxflow_canceller* canceller);
MXFLOW_API void mxflow_canceller_free(mxflow_canceller* canceller);

typedef struct mxflow_state mxflow_state;

/* Which ports of a frame lie in the memory of the session's GPU, on the cuda device. mxflow/gpu.h has the rules. One
 * frame or call at a time. */
typedef struct mxflow_gpu_ports mxflow_gpu_ports;

/* For that session's model, with all ports on the host. */
MXFLOW_API mxflow_status mxflow_gpu_ports_create(const mxflow_session* session, mxflow_gpu_ports** ports);
MXFLOW_API void mxflow_gpu_ports_free(mxflow_gpu_ports* ports);
/* From now on, that input's `data` is an address on the GPU. */
MXFLOW_API mxflow_status mxflow_gpu_ports_set_input(mxflow_gpu_ports* ports, size_t index);
/* Makes frames write that output to the caller's memory on the GPU or, with NULL, to memory that the handle owns. */
MXFLOW_API mxflow_status mxflow_gpu_ports_set_output(mxflow_gpu_ports* ports, size_t index, void* address,
                                                     size_t bytes);
/* Such an output of the last frame. The view is valid until the next one, and its `data` is an address on the GPU. */
MXFLOW_API mxflow_status mxflow_gpu_ports_get_output(const mxflow_gpu_ports* ports, size_t index, mxflow_view* view);

typedef struct mxflow_run_options {
  size_t struct_size;
  const mxflow_canceller* canceller;
  mxflow_state* state; /* An input whose view is all zeros comes from it, and the outputs that it carries stay in it. */
  mxflow_gpu_ports* gpu;
} mxflow_run_options;

MXFLOW_API mxflow_status mxflow_session_open(const mxflow_program* program, const mxflow_session_options* options,
                                             mxflow_session** session);
/* Waits for submitted frames. No call may be running on it, and its connections must be freed. */
MXFLOW_API void mxflow_session_free(mxflow_session* session);
/* The ports on its device, and that device. For NULL they give NULL and "". */
MXFLOW_API const mxflow_model* mxflow_session_model(const mxflow_session* session);
MXFLOW_API const char* mxflow_session_device(const mxflow_session* session);
/* Why "auto" passed over a driver that it found, why an option has no effect, or what a GPU lacks. Otherwise "". */
MXFLOW_API const char* mxflow_session_device_note(const mxflow_session* session);
/* For the model's random operators. No frame may be running. */
MXFLOW_API mxflow_status mxflow_session_seed(mxflow_session* session, uint64_t seed);

/* Runs a frame on the first stream to be free. The inputs are in the model's order, and are read in place. */
MXFLOW_API mxflow_status mxflow_session_run(mxflow_session* session, const mxflow_view* inputs, size_t input_count,
                                            mxflow_tensors* outputs, const mxflow_run_options* options);
/* Starts a frame on that stream. Leave the inputs' elements and `outputs` alone until `mxflow_session_wait` returns.
 * Use either these two, or `mxflow_session_run` and connections, at any one time. */
MXFLOW_API mxflow_status mxflow_session_submit(mxflow_session* session, int32_t stream, const mxflow_view* inputs,
                                               size_t input_count, mxflow_tensors* outputs,
                                               const mxflow_run_options* options);
/* Gives the frame's status. */
MXFLOW_API mxflow_status mxflow_session_wait(mxflow_session* session, int32_t stream);

/* ---- States: what passes from one frame to the next. One frame or call at a time. ---- */

typedef struct mxflow_carry {
  const char* output; /* NULL holds the input as it was last fed. */
  const char* input;
} mxflow_carry;

/* With no carries, it pairs `present*` outputs with `past*` inputs, and holds those left for cross-attention. */
MXFLOW_API mxflow_status mxflow_state_create(const mxflow_session* session, const mxflow_carry* carries,
                                             size_t carry_count, mxflow_state** state);
MXFLOW_API mxflow_status mxflow_state_copy(const mxflow_state* state, mxflow_state** copy);
/* No frame may be using it. It may outlive its session. */
MXFLOW_API void mxflow_state_free(mxflow_state* state);
/* Keeps a cache's first steps. */
MXFLOW_API mxflow_status mxflow_state_truncate(mxflow_state* state, int64_t steps);
MXFLOW_API mxflow_status mxflow_state_reset(mxflow_state* state);
MXFLOW_API mxflow_status mxflow_state_length(const mxflow_state* state, int64_t* steps);
/* Copies what that input would get into the list, at that index. */
MXFLOW_API mxflow_status mxflow_state_read(const mxflow_state* state, const char* input, mxflow_tensors* tensors,
                                           size_t index);

/* ---- Connections: frames from one callback to another, in order ---- */

typedef struct mxflow_connection mxflow_connection;

/* What a callback returns. MXFLOW_END from `on_input` gives no frame, and from `on_output` cancels the rest. Any
 * value but the first and the last is a failure, so a callback may pass a status on. */
enum { MXFLOW_CONTINUE = 0, MXFLOW_FAIL = -1, MXFLOW_END = -2 };

/* Each callback has a thread of its own, and its list is valid only during the call. */
typedef struct mxflow_connection_options {
  size_t struct_size;
  int (*on_input)(void* context, mxflow_tensors* inputs); /* Fills them through `mxflow_tensors_resize`. */
  int (*on_output)(void* context, const mxflow_tensors* outputs);
  void* context;
  size_t depth; /* The most frames in flight. 0 takes the session's streams and two more. */
} mxflow_connection_options;

/* It starts at once, and stores the handle before any callback runs. */
MXFLOW_API mxflow_status mxflow_session_connect(mxflow_session* session, const mxflow_connection_options* options,
                                                mxflow_connection** connection);
/* The first asks for no further input, and the second also drops the frames in flight. */
MXFLOW_API void mxflow_connection_stop(mxflow_connection* connection);
MXFLOW_API void mxflow_connection_cancel(mxflow_connection* connection);
/* Waits for its end, and gives the first failure of a callback or a frame. */
MXFLOW_API mxflow_status mxflow_connection_wait(mxflow_connection* connection);
/* Cancels it, and waits for the callbacks that are running. They must not call this. */
MXFLOW_API void mxflow_connection_free(mxflow_connection* connection);

/* NOLINTEND(modernize-use-using) */

#ifdef __cplusplus
}
#endif

#endif
