/* The kernels and variables that nvcc's constructors register. They register tens of thousands in PyTorch, before CUDA
 * has started, so the driver hears of each only when it is first used. */
#include "runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>

struct binary {
    const void *image; /* first, since the handle that nvcc's code keeps is a pointer to it */
    CUlibrary library;
    struct symbol *symbols;
};

struct symbol {
    const void *host;
    const char *name;
    size_t bytes; /* of a variable */
    struct binary *binary;
    CUkernel kernel;
    struct symbol *next_in_bucket, *next_in_binary;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct symbol *buckets[1 << 14];

static struct symbol **bucket_of(const void *host) {
    return &buckets[(uintptr_t)host * 0x9e3779b97f4a7c15 >> 50];
}

static struct symbol *find(const void *host) {
    struct symbol *symbol = *bucket_of(host);
    while (symbol && symbol->host != host)
        symbol = symbol->next_in_bucket;
    return symbol;
}

static void add(void **handle, const void *host, const char *name, size_t bytes) {
    struct binary *binary = (struct binary *)handle;
    struct symbol *symbol = allocate(sizeof *symbol);
    pthread_mutex_lock(&lock);
    *symbol = (struct symbol){host, name, bytes, binary, NULL, *bucket_of(host), binary->symbols};
    *bucket_of(host) = binary->symbols = symbol;
    pthread_mutex_unlock(&lock);
}

static cudaError_t load(struct binary *binary) {
    if (binary->library)
        return cudaSuccess;
    return ASK(cuLibraryLoadData, &binary->library, binary->image, NULL, NULL, 0, NULL, NULL, 0);
}

/* Like the real runtime, this launches by CUkernel. An address that was never registered is taken to be one. */
cudaError_t registry_kernel(const void *host_function, CUfunction *kernel) {
    if (!host_function)
        return cudaErrorInvalidDeviceFunction;
    cudaError_t status = cudaSuccess;
    pthread_mutex_lock(&lock);
    struct symbol *symbol = find(host_function);
    if (symbol && !symbol->kernel)
        status =
            load(symbol->binary) ?: ASK(cuLibraryGetKernel, &symbol->kernel, symbol->binary->library, symbol->name);
    *kernel = symbol ? (CUfunction)symbol->kernel : (CUfunction)host_function;
    pthread_mutex_unlock(&lock);
    return status;
}

cudaError_t registry_variable(const void *host_variable, char **address, size_t *bytes) {
    cudaError_t status = cudaErrorInvalidSymbol;
    pthread_mutex_lock(&lock);
    struct symbol *symbol = find(host_variable);
    if (symbol) {
        *bytes = symbol->bytes;
        status = load(symbol->binary)
                     ?: CALL(cuLibraryGetGlobal, (CUdeviceptr *)address, NULL, symbol->binary->library, symbol->name);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

/* nvcc's side of these is C++, in crt/host_runtime.h. */
void **__cudaRegisterFatBinary(void *image) {
    struct binary *binary = allocate(sizeof *binary);
    binary->image = image;
    return (void **)binary;
}

void __cudaRegisterFatBinaryEnd(void **handle UNUSED) {}

char __cudaInitModule(void **handle UNUSED) {
    return 1;
}

void __cudaUnregisterFatBinary(void **handle) {
    struct binary *binary = (struct binary *)handle;
    pthread_mutex_lock(&lock);
    while (binary->symbols) {
        struct symbol *symbol = binary->symbols, **link = bucket_of(symbol->host);
        while (*link != symbol)
            link = &(*link)->next_in_bucket;
        *link = symbol->next_in_bucket;
        binary->symbols = symbol->next_in_binary;
        free(symbol);
    }
    pthread_mutex_unlock(&lock);
    /* The real runtime unloads nothing once the process is exiting. */
    CUcontext context;
    if (binary->library && drivers->cuCtxGetCurrent(&context) != CUDA_ERROR_DEINITIALIZED)
        drivers->cuLibraryUnload(binary->library);
    free(binary);
}

void __cudaRegisterFunction(void **handle, const char *host_function, char *device_function UNUSED, const char *name,
                            int thread_limit UNUSED, uint3 *thread UNUSED, uint3 *block UNUSED, dim3 *threads UNUSED,
                            dim3 *blocks UNUSED, int *warp_size UNUSED) {
    add(handle, host_function, name, 0);
}

void __cudaRegisterVar(void **handle, char *host_variable, char *device_address UNUSED, const char *name,
                       int external UNUSED, size_t bytes, int constant UNUSED, int global UNUSED) {
    add(handle, host_variable, name, bytes);
}

/* No kernel will touch the variable, so host memory serves. */
void __cudaRegisterManagedVar(void **handle UNUSED, void **host_pointer, char *device_address UNUSED,
                              const char *name UNUSED, int external UNUSED, size_t bytes, int constant UNUSED,
                              int global UNUSED) {
    *host_pointer = allocate(bytes);
}
