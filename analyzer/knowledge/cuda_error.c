#include "knowledge/cuda_error.h"

#include "base/array.h"
#include "knowledge/cuda_function.h"

/* The runtime and the driver give an error the same number. A test checks these against NVIDIA's headers. */
static const struct cuda_error {
    int32_t status;
    bool is_sticky;
    const char *runtime_name, *driver_name;
} errors[] = {
    {1, false, "cudaErrorInvalidValue", "CUDA_ERROR_INVALID_VALUE"},
    {2, false, "cudaErrorMemoryAllocation", "CUDA_ERROR_OUT_OF_MEMORY"},
    {3, false, "cudaErrorInitializationError", "CUDA_ERROR_NOT_INITIALIZED"},
    {4, false, "cudaErrorCudartUnloading", "CUDA_ERROR_DEINITIALIZED"},
    {9, false, "cudaErrorInvalidConfiguration", NULL},
    {35, false, "cudaErrorInsufficientDriver", NULL},
    {46, false, "cudaErrorDevicesUnavailable", "CUDA_ERROR_DEVICE_UNAVAILABLE"},
    {52, false, "cudaErrorMissingConfiguration", NULL},
    {98, false, "cudaErrorInvalidDeviceFunction", NULL},
    {100, false, "cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE"},
    {101, false, "cudaErrorInvalidDevice", "CUDA_ERROR_INVALID_DEVICE"},
    {200, false, "cudaErrorInvalidKernelImage", "CUDA_ERROR_INVALID_IMAGE"},
    {201, false, "cudaErrorDeviceUninitialized", "CUDA_ERROR_INVALID_CONTEXT"},
    {209, false, "cudaErrorNoKernelImageForDevice", "CUDA_ERROR_NO_BINARY_FOR_GPU"},
    {214, false, "cudaErrorECCUncorrectable", "CUDA_ERROR_ECC_UNCORRECTABLE"},
    {218, false, "cudaErrorInvalidPtx", "CUDA_ERROR_INVALID_PTX"},
    {220, false, "cudaErrorNvlinkUncorrectable", "CUDA_ERROR_NVLINK_UNCORRECTABLE"},
    {221, false, "cudaErrorJitCompilerNotFound", "CUDA_ERROR_JIT_COMPILER_NOT_FOUND"},
    {222, false, "cudaErrorUnsupportedPtxVersion", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"},
    {223, false, "cudaErrorJitCompilationDisabled", "CUDA_ERROR_JIT_COMPILATION_DISABLED"},
    {224, false, "cudaErrorUnsupportedExecAffinity", "CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY"},
    {225, false, "cudaErrorUnsupportedDevSideSync", "CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC"},
    {226, true, "cudaErrorContained", "CUDA_ERROR_CONTAINED"},
    {302, false, "cudaErrorSharedObjectSymbolNotFound", "CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND"},
    {303, false, "cudaErrorSharedObjectInitFailed", "CUDA_ERROR_SHARED_OBJECT_INIT_FAILED"},
    {400, false, "cudaErrorInvalidResourceHandle", "CUDA_ERROR_INVALID_HANDLE"},
    {401, false, "cudaErrorIllegalState", "CUDA_ERROR_ILLEGAL_STATE"},
    {500, false, "cudaErrorSymbolNotFound", "CUDA_ERROR_NOT_FOUND"},
    {700, true, "cudaErrorIllegalAddress", "CUDA_ERROR_ILLEGAL_ADDRESS"},
    {701, false, "cudaErrorLaunchOutOfResources", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"},
    {702, true, "cudaErrorLaunchTimeout", "CUDA_ERROR_LAUNCH_TIMEOUT"},
    {703, false, "cudaErrorLaunchIncompatibleTexturing", "CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING"},
    {709, false, "cudaErrorContextIsDestroyed", "CUDA_ERROR_CONTEXT_IS_DESTROYED"},
    {710, true, "cudaErrorAssert", "CUDA_ERROR_ASSERT"},
    {714, true, "cudaErrorHardwareStackError", "CUDA_ERROR_HARDWARE_STACK_ERROR"},
    {715, true, "cudaErrorIllegalInstruction", "CUDA_ERROR_ILLEGAL_INSTRUCTION"},
    {716, true, "cudaErrorMisalignedAddress", "CUDA_ERROR_MISALIGNED_ADDRESS"},
    {717, true, "cudaErrorInvalidAddressSpace", "CUDA_ERROR_INVALID_ADDRESS_SPACE"},
    {718, true, "cudaErrorInvalidPc", "CUDA_ERROR_INVALID_PC"},
    {719, true, "cudaErrorLaunchFailure", "CUDA_ERROR_LAUNCH_FAILED"},
    {720, false, "cudaErrorCooperativeLaunchTooLarge", "CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE"},
    {721, true, "cudaErrorTensorMemoryLeak", "CUDA_ERROR_TENSOR_MEMORY_LEAK"},
    {800, false, "cudaErrorNotPermitted", "CUDA_ERROR_NOT_PERMITTED"},
    {801, false, "cudaErrorNotSupported", "CUDA_ERROR_NOT_SUPPORTED"},
    {900, false, "cudaErrorStreamCaptureUnsupported", "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"},
    {901, false, "cudaErrorStreamCaptureInvalidated", "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"},
    {902, false, "cudaErrorStreamCaptureMerge", "CUDA_ERROR_STREAM_CAPTURE_MERGE"},
    {903, false, "cudaErrorStreamCaptureUnmatched", "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED"},
    {904, false, "cudaErrorStreamCaptureUnjoined", "CUDA_ERROR_STREAM_CAPTURE_UNJOINED"},
    {905, false, "cudaErrorStreamCaptureIsolation", "CUDA_ERROR_STREAM_CAPTURE_ISOLATION"},
    {906, false, "cudaErrorStreamCaptureImplicit", "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT"},
    {907, false, "cudaErrorCapturedEvent", "CUDA_ERROR_CAPTURED_EVENT"},
    {908, false, "cudaErrorStreamCaptureWrongThread", "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD"},
    {911, true, "cudaErrorExternalDevice", "CUDA_ERROR_EXTERNAL_DEVICE"},
    {912, false, "cudaErrorInvalidClusterSize", "CUDA_ERROR_INVALID_CLUSTER_SIZE"},
    {999, false, "cudaErrorUnknown", "CUDA_ERROR_UNKNOWN"},
};

static const struct cuda_error *find(int32_t status) {
    return array_find(row, array_of(errors), row->status == status);
}

const char *cuda_error_name(const char *function, int32_t status) {
    const struct cuda_error *error = find(status);
    return !error ? NULL : api_has_trait(function, API_RUNTIME) ? error->runtime_name : error->driver_name;
}

bool cuda_error_is_sticky(int32_t status) {
    return find(status) && find(status)->is_sticky;
}
