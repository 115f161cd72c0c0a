#include "agent/batch/details.h"

#include "common/alloc.h"
#include "common/scan.h"

#include <stdlib.h>

#define UUID_BYTES "0123456789abcdefABCDEFGPU-/"

struct entry {
    const char *text;
    size_t length;
};

static bool next_entry(const char **cursor, struct entry *entry)
{
    if (*cursor == NULL || **cursor == '\0')
        return false;
    *entry = (struct entry){*cursor, strcspn(*cursor, ",")};
    *cursor += entry->length;
    scan_literal(cursor, ",");
    return true;
}

static bool is_number(struct entry entry, uint32_t *number)
{
    const char *at = entry.text;
    return scan_number32(&at, number) && at == entry.text + entry.length;
}

static bool is_uuid(struct entry entry)
{
    const char *at = entry.text;
    return (scan_literal(&at, "GPU-") || scan_literal(&at, "MIG-")) &&
           at + strspn(at, UUID_BYTES) == entry.text + entry.length;
}

static bool are_equal(struct entry left, struct entry right)
{
    return left.length == right.length && memcmp(left.text, right.text, left.length) == 0;
}

static bool has(const char *list, struct entry wanted)
{
    for (struct entry entry; next_entry(&list, &entry);) {
        if (are_equal(entry, wanted))
            return true;
    }
    return false;
}

void gpu_list_merge(struct text *list, const char *more)
{
    uint32_t number = 0;
    for (struct entry entry; next_entry(&more, &entry);) {
        if ((!is_number(entry, &number) && !is_uuid(entry)) || has(list->data, entry) ||
            list->length + entry.length >= MAX_GPU_LIST_BYTES)
            continue;
        text_append(list, list->length > 0 ? "," : "");
        text_append_bytes(list, entry.text, entry.length);
    }
}

uint32_t gpu_list_count(const char *list)
{
    uint32_t count = 0;
    for (struct entry entry; next_entry(&list, &entry);)
        count++;
    return count;
}

uint32_t gpu_list_matches(const char *list, const char *uuid, uint32_t first, uint32_t count)
{
    uint32_t matches = 0;
    uint32_t number = 0;
    for (struct entry entry; next_entry(&list, &entry);) {
        if (is_number(entry, &number) ? number >= first && number - first < count
                                      : are_equal(entry, (struct entry){uuid, strlen(uuid)}))
            matches++;
    }
    return matches;
}

const char *environment_get(const struct environment *environment, const char *name)
{
    const char *end = environment->entries + environment->length;
    for (const char *entry = environment->entries; entry < end;) {
        /*
         * The last entry of an environment that was cut short has no NUL, and may be half a value.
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
