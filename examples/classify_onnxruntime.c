/* Runs a classifier in ONNX Runtime with mxflow as its execution provider, and prints the best class.
 *
 * Usage: classify_onnxruntime libmxflow_provider.so MODEL.onnx INPUT.raw
 * The file holds the input's float32 values, as NumPy's `tofile` writes them. An open size is taken to be 1.
 * It links only ONNX Runtime, 1.23 or later. Without `add_mxflow`, it is an ordinary program of ONNX Runtime's. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const OrtApi* ort;

static void require(int condition, const char* message) {
  if (condition) return;
  fputs(message, stderr);
  fputs("\n", stderr);
  exit(1);
}

static void check(OrtStatus* status) {
  if (status != NULL) require(0, ort->GetErrorMessage(status));
}

static void add_mxflow(OrtEnv* env, OrtSessionOptions* options, const char* library) {
  check(ort->RegisterExecutionProviderLibrary(env, "mxflow", library));
  const OrtEpDevice* const* devices = NULL;
  size_t count = 0;
  check(ort->GetEpDevices(env, &devices, &count));
  for (size_t index = 0; index < count; ++index) {
    if (strcmp(ort->EpDevice_EpName(devices[index]), "MxflowExecutionProvider") != 0) continue;
    check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[index], 1, NULL, NULL, 0));
  }
}

static size_t count_floats(const OrtValue* tensor) {
  OrtTensorTypeAndShapeInfo* info = NULL;
  ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  size_t count = 0;
  check(ort->GetTensorTypeAndShape(tensor, &info));
  check(ort->GetTensorElementType(info, &type));
  check(ort->GetTensorShapeElementCount(info, &count));
  ort->ReleaseTensorTypeAndShapeInfo(info);
  require(type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT && count > 0, "there are no float32 values");
  return count;
}

static OrtValue* read_input(const OrtSession* session, OrtAllocator* allocator, const char* path) {
  OrtTypeInfo* type = NULL;
  const OrtTensorTypeAndShapeInfo* info = NULL;
  size_t rank = 0;
  int64_t shape[16];
  check(ort->SessionGetInputTypeInfo(session, 0, &type));
  check(ort->CastTypeInfoToTensorInfo(type, &info));
  require(info != NULL, "the input is no tensor");
  check(ort->GetDimensionsCount(info, &rank));
  require(rank <= 16, "the input has too many axes");
  check(ort->GetDimensions(info, shape, rank));
  ort->ReleaseTypeInfo(type);
  for (size_t axis = 0; axis < rank; ++axis) shape[axis] = shape[axis] < 0 ? 1 : shape[axis];

  OrtValue* input = NULL;
  void* values = NULL;
  check(ort->CreateTensorAsOrtValue(allocator, shape, rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
  check(ort->GetTensorMutableData(input, &values));
  const size_t count = count_floats(input);
  FILE* file = fopen(path, "rb");
  require(file && fread(values, sizeof(float), count, file) == count && fgetc(file) == EOF,
          "the file does not hold the model's input");
  fclose(file);
  return input;
}

int main(int argc, char** argv) {
  require(argc == 4, "usage: classify_onnxruntime libmxflow_provider.so MODEL.onnx INPUT.raw");
  ort = OrtGetApiBase()->GetApi(23);
  require(ort != NULL, "ONNX Runtime is older than 1.23");
  OrtEnv* env = NULL;
  OrtSessionOptions* options = NULL;
  OrtSession* session = NULL;
  check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "classify", &env));
  check(ort->CreateSessionOptions(&options));
  /* At this level, the log tells which nodes mxflow takes. */
  check(ort->SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_INFO));
  add_mxflow(env, options, argv[1]);
  check(ort->CreateSession(env, argv[2], options, &session));
  ort->ReleaseSessionOptions(options);

  OrtAllocator* allocator = NULL;
  char* input_name = NULL;
  char* output_name = NULL;
  check(ort->GetAllocatorWithDefaultOptions(&allocator));
  check(ort->SessionGetInputName(session, 0, allocator, &input_name));
  check(ort->SessionGetOutputName(session, 0, allocator, &output_name));
  OrtValue* input = read_input(session, allocator, argv[3]);
  OrtValue* output = NULL;
  check(ort->Run(session, NULL, (const char* const*)&input_name, (const OrtValue* const*)&input, 1,
                 (const char* const*)&output_name, 1, &output));

  const size_t count = count_floats(output);
  const void* values = NULL;
  check(ort->GetTensorData(output, &values));
  const float* scores = values;
  size_t best = 0;
  for (size_t index = 1; index < count; ++index) {
    if (scores[index] > scores[best]) best = index;
  }
  printf("class %zu: %g\n", best, scores[best]);

  ort->ReleaseValue(output);
  ort->ReleaseValue(input);
  allocator->Free(allocator, output_name);
  allocator->Free(allocator, input_name);
  ort->ReleaseSession(session);
  ort->ReleaseEnv(env);
  return 0;
}
