#include "tracker/energy_memo.h"

#include "batch/gpu_list.h"
#include "common/alloc.h"
#include "common/scan.h"
#include "tracker/holdings.h"

#include <stdlib.h>

enum { SHARE_NUMBERS = 3 };
enum { AT_SOURCE = GPU_COUNTER_COUNT, AT_USED, AT_SHARED, AT_PEAK, AT_TOTAL, HOLDING_NUMBERS };

static void format_numbers(struct text *memo, const char *head, const int64_t *numbers,
                           size_t count)
{
    text_append(memo, head);
    for (size_t i = 0; i < count; i++) {
        if (numbers[i] == NO_READING)
            text_append(memo, "-");
        else
            text_append_number(memo, (uint64_t)numbers[i]);
        text_append(memo, " ");
    }
}

void energy_memo_format(const struct job_energy *job, struct text *memo)
{
    if (job->total_uj == 0 && job->measured_ns == 0 && job->holding_count == 0 &&
        job->asserted_gpus.length == 0)
        return;
    const int64_t share[SHARE_NUMBERS] = {(int64_t)(job->total_uj + job->waiting_uj),
                                          (int64_t)job->measured_ns, job->is_estimate};
    format_numbers(memo, ";E ", share, SHARE_NUMBERS);
    text_append(memo, text_string(&job->asserted_gpus));
    for (size_t i = 0; i < job->holding_count; i++) {
        const struct holding *holding = &job->holdings[i];
        int64_t numbers[HOLDING_NUMBERS] = {[AT_SOURCE] = holding->source,
                                            [AT_USED] = holding->was_used,
                                            [AT_SHARED] = holding->was_shared,
                                            [AT_PEAK] = holding->memory_peak_bytes,
                                            [AT_TOTAL] = holding->memory_total_bytes};
        memcpy(numbers, holding->counters, sizeof holding->counters);
        format_numbers(memo, ";G ", numbers, HOLDING_NUMBERS);
        text_append_printable(memo, holding->uuid);
    }
}

/* Returns the text that ends the part, for the caller to free; null if it is malformed. */
static char *parse_part(const char **cursor, const char *head, int64_t *numbers, size_t count)
{
    if (!scan_literal(cursor, head))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        uint64_t number = 0;
        bool is_unknown = scan_literal(cursor, "-");
        /* With room to grow. */
        if ((!is_unknown && !scan_number(cursor, &number)) || number > INT64_MAX / 2 ||
            !scan_literal(cursor, " "))
            return NULL;
        numbers[i] = is_unknown ? NO_READING : (int64_t)number;
    }
    size_t length = strcspn(*cursor, ";");
    *cursor += length;
    return alloc_checked(strndup(*cursor - length, length));
}

static bool could_be_ours(const char *uuid)
{
    struct text written = {0};
    text_append_printable(&written, uuid);
    bool same =
        written.length > 0 && written.length < GPU_UUID_SIZE && strcmp(written.data, uuid) == 0;
    text_free(&written);
    return same;
}

static bool parse_holding(const char **cursor, struct job_energy *job)
{
    int64_t numbers[HOLDING_NUMBERS];
    char *uuid = parse_part(cursor, ";G ", numbers, HOLDING_NUMBERS);
    bool valid = uuid != NULL && could_be_ours(uuid) &&
                 holdings_find(job, holding_key(uuid)) == NULL && numbers[AT_SOURCE] >= 0 &&
                 numbers[AT_SOURCE] < GPU_SOURCE_COUNT;
    if (valid) {
        struct holding *holding = holdings_add(job, uuid);
        memcpy(holding->counters, numbers, sizeof holding->counters);
        holding->source = (enum gpu_source)numbers[AT_SOURCE];
        holding->was_used = numbers[AT_USED] > 0;
        holding->was_shared = numbers[AT_SHARED] > 0;
        holding->memory_peak_bytes = numbers[AT_PEAK];
        holding->memory_total_bytes = numbers[AT_TOTAL];
    }
    free(uuid);
    return valid;
}

void energy_memo_parse(const char *memo, struct job_energy *job)
{
    int64_t share[SHARE_NUMBERS];
    char *asserted = parse_part(&memo, ";E ", share, SHARE_NUMBERS);
    if (asserted != NULL && share[0] >= 0 && share[1] >= 0) {
        job->total_uj = (uint64_t)share[0];
        job->measured_ns = (uint64_t)share[1];
        job->is_estimate = share[2] > 0;
        gpu_list_merge(&job->asserted_gpus, asserted);
        while (parse_holding(&memo, job))
            continue;
    }
    free(asserted);
}
