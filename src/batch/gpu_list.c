#include "batch/gpu_list.h"

#include "common/scan.h"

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
