#include "batch/details.h"

#include "batch/gpu_list.h"
#include "common/alloc.h"
#include "common/scan.h"

#include <stdlib.h>

const char *environment_get(const struct environment *environment, const char *name)
{
    const char *end = environment->entries + environment->length;
    for (const char *entry = environment->entries; entry < end;) {
        /* The last entry of an environment that was cut short has no NUL, and may be half a value.
         */
        const char *entry_end = memchr(entry, '\0', (size_t)(end - entry));
        if (entry_end == NULL)
            break;
        if (scan_literal(&entry, name) && *entry == '=')
            return entry[1] != '\0' ? entry + 1 : NULL;
        entry = entry_end + 1;
    }
    return NULL;
}

bool environment_get_number(const struct environment *environment, const char *name,
                            uint32_t *number)
{
    const char *value = environment_get(environment, name);
    return value != NULL && scan_number32(&value, number) && *value == '\0';
}

void details_set_text(struct details *details, enum detail detail, const char *text, size_t length)
{
    if (text == NULL)
        return;
    free(details->texts[detail]);
    details->texts[detail] =
        alloc_checked(strndup(text, length < MAX_DETAIL_BYTES ? length : MAX_DETAIL_BYTES));
    details->known |= 1U << detail;
}

void details_copy_variable(struct details *details, enum detail detail,
                           const struct environment *environment, const char *name)
{
    details_set_text(details, detail, environment_get(environment, name), SIZE_MAX);
}

void details_set_gpus(struct details *details, enum detail detail, const char *list)
{
    struct text kept = {0};
    gpu_list_merge(&kept, list);
    if (kept.data == NULL)
        return;
    free(details->texts[detail]);
    details->texts[detail] = kept.data;
    details->known |= 1U << detail;
}

void details_set_number(struct details *details, enum detail detail, uint32_t number)
{
    details->numbers[detail - DETAIL_TEXT_COUNT] = number;
    details->known |= 1U << detail;
}

void details_free(struct details *details)
{
    for (size_t i = 0; i < DETAIL_TEXT_COUNT; i++)
        free(details->texts[i]);
    *details = (struct details){0};
}
