// NVIDIA's own cuDNN accepts mxflow's graphs and has engines for them. It plans for GPUs that are only described to it.
#include <cudnn_graph.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <ctime>
#include <random>
#include <span>

#include "runtime/devices/gpu/cuda/cudnn_engines.h"

namespace mxflow::runtime::cuda {
namespace {

using gpu::ConvolutionShape;
using gpu::Precision;

struct DescribedGpu {
  const char* name;
  int capability, processors, shared_bytes, cache_bytes, kilohertz;
};

void PrintTo(const DescribedGpu& gpu, std::ostream* stream) { *stream << gpu.name; }

const CudnnApi& real_cudnn() {
  static const CudnnApi api = [] {
    if (dlopen(LOADING_DRIVER, RTLD_NOW) == nullptr) throw std::runtime_error(dlerror());
    setenv("MXFLOW_CUDA_LIBRARIES", CUDA_TOOLKIT "/lib", 0);  // So another release can be named there.
    return CudnnApi(Library("cuDNN", {"libcudnn.so.9"}, "the toolkit should have it"));
  }();
  return api;
}

CudnnDescriptor properties_of(const DescribedGpu& gpu) {
  const std::string json = fmt::format(
      R"({{"deviceName": "NVIDIA {}", "deviceVer": {}, "multiProcessorCount": {}, "maxSharedMemoryPerBlockOptin": {},
           "l2CacheSize": {}, "smClockRateKHz": {}, "memClockRateKHz": 1593000, "memoryBusWidth": 5120,
           "totalGlobalMem": 85899345920, "maxGridSize": [2147483647, 65535, 65535], "maxBlockSize": [1024, 1024, 64],
           "regsPerBlock": 65536, "maxRegistersPerSM": 65536, "maxCtasPerSM": 32, "warpSize": 32,
           "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048, "maxSharedMemoryPerBlock": 49152,
           "reservedSharedMemoryPerBlock": 1024, "oversizedSharedMemoryPerBlock": 0, "smCountOrigin": 0,
           "supportCoopLaunch": 1, "isTccDriver": 0, "pciDeviceId": 0, "cudaDeviceId": 0, "driverVer": 13000}})",
      gpu.name, gpu.capability * 10, gpu.processors, gpu.shared_bytes, gpu.cache_bytes, gpu.kilohertz);
  const CudnnApi& api = real_cudnn();
  CudnnDescriptor properties(api, static_cast<CudnnKind>(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR));
  api.check(api.set(properties.address(), static_cast<CudnnAttribute>(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION),
                    static_cast<CudnnType>(CUDNN_TYPE_CHAR), std::ssize(json) + 1, json.c_str()),
            "take a GPU's description");
  api.check(api.finalize(properties.address()), "read a GPU's description");
  return properties;
}

struct Layer {
  int64_t rank, wide, wide_channels, narrow_channels, kernel, stride = 1, dilation = 1, groups = 1;
  bool is_transposed = false;
};

// The pads keep the size, but for the stride.
ConvolutionShape shape_of(const Layer& layer, Precision precision, gpu::Epilogue epilogue = {}) {
  ConvolutionShape shape;
  shape.wide_channels = layer.wide_channels;
  shape.narrow_channels = layer.narrow_channels;
  shape.groups = layer.groups;
  shape.rank = layer.rank;
  shape.is_transposed = layer.is_transposed;
  shape.precision = precision;
  shape.epilogue = epilogue;
  const int64_t pad = (layer.kernel - 1) * layer.dilation / 2 - (layer.is_transposed ? (layer.stride - 1) / 2 : 0);
  const int64_t narrow = (layer.wide + 2 * pad - (layer.kernel - 1) * layer.dilation - 1) / layer.stride + 1;
  std::fill_n(shape.axes.begin(), layer.rank,
              gpu::ConvolutionAxis{layer.wide, narrow, layer.kernel, layer.stride, layer.dilation, pad, pad});
  return shape;
}

// ResNet-50's, and some of a MobileNet, a 3-D network and a vocoder.
std::vector<Layer> common_layers() {
  std::vector<Layer> layers = {{2, 224, 3, 64, 7, 2}, {2, 56, 64, 64, 1}};
  for (int64_t size = 56, width = 64; size >= 7; size /= 2, width *= 2) {
    layers.insert(layers.end(),
                  {{2, size, 4 * width, width, 1}, {2, size, width, width, 3}, {2, size, width, 4 * width, 1}});
    if (size == 56) continue;
    layers.insert(layers.end(), {{2, 2 * size, 2 * width, width, 1},
                                 {2, 2 * size, width, width, 3, 2},
                                 {2, 2 * size, 2 * width, 4 * width, 1, 2}});
  }
  layers.insert(layers.end(), {{2, 56, 144, 144, 3, 1, 1, 144},
                               {2, 28, 128, 128, 3, 1, 1, 32},
                               {3, 64, 1, 20, 3},
                               {3, 32, 32, 64, 3},
                               {3, 32, 30, 50, 3, 1, 2},
                               {3, 32, 32, 64, 2, 2, 1, 1, true},
                               {1, 200, 192, 256, 7},
                               {1, 1600, 128, 128, 3},
                               {1, 12800, 64, 64, 7, 1, 12},
                               {1, 51200, 32, 1, 7},
                               {1, 1600, 128, 256, 16, 8, 1, 1, true},
                               {1, 51200, 32, 64, 8, 4, 1, 1, true}});
  return layers;
}

std::string name_of(const ConvolutionShape& shape) {
  std::string name = fmt::format("{}{} and {} channels in {},", shape.is_transposed ? "transposed, " : "",
                                 shape.wide_channels, shape.narrow_channels, shape.groups);
  for (const gpu::ConvolutionAxis& axis : std::span(shape.axes).first(shape.rank)) {
    name += fmt::format(" {}:k{}s{}d{}p{}+{}", axis.wide, axis.kernel, axis.stride, axis.dilation, axis.pad_begin,
                        axis.pad_end);
  }
  return name;
}

class RealCudnn : public ::testing::TestWithParam<DescribedGpu> {
 protected:
  template <class Shape>
  std::optional<CudnnPlan> plan(const Shape& shape) const {
    const std::optional<CudnnGraph> graph = describe(real_cudnn(), shape);
    if (!graph) return std::nullopt;
    for (const CudnnDescriptor& operation : graph->operations) EXPECT_TRUE(operation) << "cuDNN refuses an operation";
    return choose_engine(real_cudnn(), target_, *graph);
  }

 private:
  CudnnTarget target_ = properties_of(GetParam());
};

TEST_P(RealCudnn, CommonLayersHaveEnginesThatNeedNoCompiler) {
  for (const Layer& layer : common_layers()) {
    for (const Precision precision : {Precision::kFloat32, Precision::kTf32, Precision::kHalf}) {
      const ConvolutionShape shape = shape_of(layer, precision);
      SCOPED_TRACE(fmt::format("{} in precision {}", name_of(shape), static_cast<int>(precision)));
      const std::optional<CudnnPlan> chosen = plan(shape);
      ASSERT_TRUE(chosen);
      EXPECT_FALSE(chosen->is_compiled);
      EXPECT_FALSE(precision == Precision::kFloat32 && chosen->uses_tensor_cores);
    }
  }
}

TEST_P(RealCudnn, AnEpilogueWithABiasIsFused) {
  for (const Precision precision : {Precision::kFloat32, Precision::kTf32}) {
    for (const gpu::Epilogue epilogue :
         {gpu::Epilogue{true, false, false}, {true, false, true}, {true, true, false}, {true, true, true}}) {
      for (const Layer& layer : {Layer{1, 1600, 128, 128, 3}, {2, 56, 64, 64, 3}, {3, 32, 32, 64, 3}}) {
        const std::optional<CudnnPlan> chosen = plan(shape_of(layer, precision, epilogue));
        ASSERT_TRUE(chosen) << layer.rank;
        EXPECT_EQ(chosen->uses_tensor_cores, precision == Precision::kTf32) << layer.rank;
      }
    }
  }
}

TEST_P(RealCudnn, AttentionHasAnEngine) { EXPECT_TRUE(plan(gpu::AttentionShape{2, 9, 3, 77, 100, 64, 64, 0.125F})); }

TEST_P(RealCudnn, OddConvolutionsHaveEngines) {
  std::mt19937 random(1);
  const auto pick = [&](int64_t least, int64_t most) {
    return least + static_cast<int64_t>(random() % (most - least + 1));
  };
  for (int round = 0; round < 200; ++round) {
    ConvolutionShape shape;
    shape.batch = pick(1, 2);
    shape.groups = pick(1, 3);
    shape.wide_channels = shape.groups * pick(1, 8);
    shape.narrow_channels = shape.groups * pick(1, 8);
    shape.rank = pick(1, 3);
    shape.is_transposed = pick(0, 1) == 1;
    for (gpu::ConvolutionAxis& axis : std::span(shape.axes).first(shape.rank)) {
      axis = {pick(7, 12), 0, pick(1, 4), pick(1, 3), pick(1, 2), pick(0, 2), pick(0, 2)};
      if (round % 2 == 0) axis.pad_end = axis.pad_begin;
      axis.narrow =
          (axis.pad_begin + axis.wide + axis.pad_end - (axis.kernel - 1) * axis.dilation - 1) / axis.stride + 1;
    }
    SCOPED_TRACE(name_of(shape));
    EXPECT_TRUE(plan(shape));
  }
}

// A table for people, of what each common layer gets and the milliseconds that planning takes.
TEST_P(RealCudnn, DISABLED_Survey) {
  fmt::print("float32, TF32 and half, each plain and then with a bias and ReLU. T: tensor cores, C: compiled\n");
  for (const Layer& layer : common_layers()) {
    for (const Precision precision : {Precision::kFloat32, Precision::kTf32, Precision::kHalf}) {
      for (const bool is_fused : {false, true}) {
        const ConvolutionShape shape = shape_of(layer, precision, {is_fused, false, is_fused});
        const std::clock_t start = std::clock();
        const std::optional<CudnnPlan> chosen = plan(shape);
        fmt::print("{:1}{:1} {:6.1f} | ",
                   !chosen                     ? "-"
                   : chosen->uses_tensor_cores ? "T"
                                               : "+",
                   chosen && chosen->is_compiled ? "C" : "",
                   1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
      }
    }
    fmt::print("{}\n", name_of(shape_of(layer, Precision::kFloat32)));
  }
}

INSTANTIATE_TEST_SUITE_P(, RealCudnn,
                         ::testing::Values(DescribedGpu{"A100", 80, 108, 166912, 40 << 20, 1410000},
                                           DescribedGpu{"H100", 90, 132, 232448, 50 << 20, 1980000}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace mxflow::runtime::cuda
