/* libFuzzer's way into the one target that it is linked with. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    target_find(NULL)((struct input){(const char *)bytes, length});
    return 0;
}
