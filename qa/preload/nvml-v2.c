/* The test NVML as an older driver has it, with version 2 of the process list at most. */
#define DRIVER_GENERATION 2
#include "nvml.c" // NOLINT(bugprone-suspicious-include)
