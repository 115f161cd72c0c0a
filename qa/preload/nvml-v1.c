/* The test NVML as an older driver has it, with version 1 of the process list at most. */
#define DRIVER_GENERATION 1
#include "nvml.c" // NOLINT(bugprone-suspicious-include)
