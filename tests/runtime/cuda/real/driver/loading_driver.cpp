// A libcuda.so.1 with no device, which pretends to load kernels. cuDNN offers engines that compile only if it has one.

// cuDNN wants to find these, but does without them until something runs.
#define NO_DEVICE(function) \
  int function() { return 100; }

extern "C" {

NO_DEVICE(cuInit)
NO_DEVICE(cuDeviceGet)
NO_DEVICE(cuGetErrorName)
NO_DEVICE(cuGetErrorString)
NO_DEVICE(cuCtxGetCurrent)
NO_DEVICE(cuCtxGetLimit)
NO_DEVICE(cuCtxPopCurrent)
NO_DEVICE(cuCtxPushCurrent)
NO_DEVICE(cuStreamGetCtx)
NO_DEVICE(cuDriverGetVersion)
NO_DEVICE(cuLinkCreate)
NO_DEVICE(cuLinkAddData)
NO_DEVICE(cuLinkComplete)
NO_DEVICE(cuLinkDestroy)
NO_DEVICE(cuLaunchKernel)
NO_DEVICE(cuLaunchKernelEx)
NO_DEVICE(cuLaunchCooperativeKernel)
NO_DEVICE(cuLibraryLoadFromFile)
NO_DEVICE(cuKernelGetFunction)
NO_DEVICE(cuModuleGetFunction)
NO_DEVICE(cuModuleLoadData)
NO_DEVICE(cuModuleUnload)
NO_DEVICE(cuTensorMapEncodeIm2col)
NO_DEVICE(cuTensorMapEncodeTiled)
NO_DEVICE(cuOccupancyMaxPotentialClusterSize)

// These take more arguments, which are of no use here.
int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}

int cuLibraryLoadData(void** library) {
  *library = static_cast<void*>(library);
  return 0;
}

int cuLibraryGetKernel(void** kernel) { return cuLibraryLoadData(kernel); }

int cuKernelGetAttribute(int* value) {
  *value = 0;
  return 0;
}

int cuKernelSetAttribute() { return 0; }

int cuLibraryUnload() { return 0; }
}
