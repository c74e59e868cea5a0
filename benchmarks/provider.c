/* The C program that provider.py times: one model, through ONNX Runtime with the provider or through mxflow's own
 * interface.
 *
 * Usage: mxflow_provider_benchmark FOLDER THREADS MODEL.dfp
 *        mxflow_provider_benchmark FOLDER THREADS MODEL.onnx libonnxruntime.so libmxflow_provider.so
 * FOLDER has `input0` and so on: int64s for the element type, the rank and the sizes, and then the elements. It gets
 * the first frame's elements as `output0` and so on. For each number on standard input, it then prints as many frames'
 * milliseconds on one line. */
#include <dlfcn.h>
#include <mxflow/mxflow.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { kMostPorts = 256, kMostAxes = 16, kLongestPath = 4096 };

static const char* folder;
static size_t input_count;
static mxflow_view inputs[kMostPorts];
static size_t input_bytes[kMostPorts];
static int64_t shapes[kMostPorts][kMostAxes];

static void require(int condition, const char* message) {
  if (condition) return;
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static FILE* open_port(const char* kind, size_t index, const char* mode) {
  char path[kLongestPath];
  snprintf(path, sizeof path, "%s/%s%zu", folder, kind, index);
  return fopen(path, mode);
}

static size_t bytes_of(const mxflow_view* view) {
  /* By ONNX's number for the type. */
  static const size_t widths[] = {0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 0, 0, 2};
  require(view->type >= 0 && view->type <= MXFLOW_BFLOAT16, "an element type is unknown");
  size_t bytes = widths[view->type];
  for (size_t axis = 0; axis < view->rank; ++axis) bytes *= (size_t)view->shape[axis];
  return bytes;
}

static void read_inputs(void) {
  for (; input_count < kMostPorts; ++input_count) {
    FILE* file = open_port("input", input_count, "rb");
    if (file == NULL) return;
    int64_t head[2];
    require(fread(head, sizeof head, 1, file) == 1 && head[1] >= 0 && head[1] <= kMostAxes, "an input is damaged");
    mxflow_view* view = &inputs[input_count];
    *view = (mxflow_view){(int32_t)head[0], (size_t)head[1], shapes[input_count], NULL};
    require(fread(shapes[input_count], sizeof(int64_t), view->rank, file) == view->rank, "an input is cut off");
    const size_t bytes = input_bytes[input_count] = bytes_of(view);
    void* data = malloc(bytes + 1);
    require(data != NULL && fread(data, 1, bytes, file) == bytes, "an input is cut off");
    view->data = data;
    fclose(file);
  }
}

static void write_output(size_t index, const void* data, size_t bytes) {
  FILE* file = open_port("output", index, "wb");
  require(file != NULL && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0, "cannot write an output");
}

/* ---- mxflow's own ---- */

static mxflow_session* own_session;
static mxflow_tensors* own_outputs;

static void check_own(mxflow_status status) { require(status == MXFLOW_OK, mxflow_error_message()); }

static void open_own(const char* path, int threads) {
  mxflow_program* program = NULL;
  const mxflow_session_options options = {.struct_size = sizeof options, .device = "cpu", .threads = threads};
  check_own(mxflow_program_load(path, &program));
  check_own(mxflow_session_open(program, &options, &own_session));
  mxflow_program_free(program);
  check_own(mxflow_tensors_create(&own_outputs));
}

static void run_own(int writes) {
  check_own(mxflow_session_run(own_session, inputs, input_count, own_outputs, NULL));
  for (size_t index = 0; writes && index < mxflow_tensors_count(own_outputs); ++index) {
    mxflow_view view;
    check_own(mxflow_tensors_get(own_outputs, index, &view));
    write_output(index, view.data, bytes_of(&view));
  }
}

/* ---- ONNX Runtime with the provider ---- */

static const OrtApi* ort;
static OrtSession* ort_session;
static OrtValue* ort_inputs[kMostPorts];
static char* input_names[kMostPorts];
static char* output_names[kMostPorts];
static size_t output_count;

static void check_ort(OrtStatus* status) {
  if (status != NULL) require(0, ort->GetErrorMessage(status));
}

static void open_plugged(const char* path, int threads, const char* runtime, const char* provider) {
  void* library = dlopen(runtime, RTLD_NOW);
  if (library == NULL) require(0, dlerror());
  const OrtApiBase* (*get_base)(void) = NULL;
  *(void**)&get_base = dlsym(library, "OrtGetApiBase");
  require(get_base != NULL && (ort = get_base()->GetApi(23)) != NULL, "that is not ONNX Runtime 1.23 or later");
  OrtEnv* env = NULL;
  OrtSessionOptions* options = NULL;
  const OrtEpDevice* const* devices = NULL;
  size_t count = 0;
  check_ort(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "benchmark", &env));
  check_ort(ort->RegisterExecutionProviderLibrary(env, "mxflow", provider));
  check_ort(ort->CreateSessionOptions(&options));
  check_ort(ort->SetIntraOpNumThreads(options, threads));
  check_ort(ort->GetEpDevices(env, &devices, &count));
  for (size_t index = 0; index < count; ++index) {
    if (strcmp(ort->EpDevice_EpName(devices[index]), "MxflowExecutionProvider") != 0) continue;
    check_ort(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[index], 1, NULL, NULL, 0));
  }
  check_ort(ort->CreateSession(env, path, options, &ort_session));

  OrtAllocator* allocator = NULL;
  OrtMemoryInfo* memory = NULL;
  check_ort(ort->GetAllocatorWithDefaultOptions(&allocator));
  check_ort(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  for (size_t index = 0; index < input_count; ++index) {
    const mxflow_view* view = &inputs[index];
    check_ort(ort->SessionGetInputName(ort_session, index, allocator, &input_names[index]));
    check_ort(ort->CreateTensorWithDataAsOrtValue(memory, (void*)view->data, input_bytes[index], view->shape,
                                                  view->rank, (ONNXTensorElementDataType)view->type,
                                                  &ort_inputs[index]));
  }
  check_ort(ort->SessionGetOutputCount(ort_session, &output_count));
  require(output_count <= kMostPorts, "the model has too many outputs");
  for (size_t index = 0; index < output_count; ++index) {
    check_ort(ort->SessionGetOutputName(ort_session, index, allocator, &output_names[index]));
  }
}

static void run_plugged(int writes) {
  OrtValue* outputs[kMostPorts] = {NULL};
  check_ort(ort->Run(ort_session, NULL, (const char* const*)input_names, (const OrtValue* const*)ort_inputs,
                     input_count, (const char* const*)output_names, output_count, outputs));
  for (size_t index = 0; index < output_count; ++index) {
    if (writes) {
      const void* data = NULL;
      size_t bytes = 0;
      check_ort(ort->GetTensorData(outputs[index], &data));
      check_ort(ort->GetTensorSizeInBytes(outputs[index], &bytes));
      write_output(index, data, bytes);
    }
    ort->ReleaseValue(outputs[index]);
  }
}

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char** argv) {
  require(argc == 4 || argc == 6, "this program is for benchmarks/provider.py");
  folder = argv[1];
  const int threads = (int)strtol(argv[2], NULL, 10);
  read_inputs();
  if (argc == 4) {
    open_own(argv[3], threads);
  } else {
    open_plugged(argv[3], threads, argv[4], argv[5]);
  }
  void (*const run)(int) = argc == 4 ? run_own : run_plugged;
  run(1);
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    for (long frames = strtol(line, NULL, 10); frames > 0; --frames) {
      const double start = milliseconds();
      run(0);
      printf("%f ", milliseconds() - start);
    }
    printf("\n");
    fflush(stdout);
  }
  return 0;
}
