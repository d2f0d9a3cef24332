/* What the shim needs of a machine. The shim enforces these requirements, and `zernel doctor` checks them. */
#ifndef ZERNEL_FORMAT_REQUIREMENTS_H
#define ZERNEL_FORMAT_REQUIREMENTS_H

enum { OLDEST_CUDA_MAJOR = 12, NEWEST_CUDA_MAJOR = 13 };
enum { OLDEST_PYTHON_MINOR = 9, NEWEST_PYTHON_MINOR = 15 };

/* If any of these variables is set, Nsight or a similar tool has been injected. */
#define INJECTED_TOOL_VARIABLES "CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID", "NV_NSIGHT_INJECTION_PORT_BASE"

#endif
