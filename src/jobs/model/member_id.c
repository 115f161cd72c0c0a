#include "jobs/model/member_id.h"

#include "common/scan.h"

#include <sys/param.h>

size_t member_id_stem(const char *id)
{
    size_t digits = id != NULL ? strspn(id, "0123456789") : 0;
    return digits > 0 && id[digits] != '\0' && strchr("_+[", id[digits]) != NULL ? digits : 0;
}

const char *run_typed_id(const struct run *run)
{
    if (run_has(run, FIELD_ARRAY))
        return run_text(run, FIELD_ARRAY);
    return run_text(run, run_has(run, FIELD_HET) ? FIELD_HET : FIELD_JOB);
}

bool run_is_member_of(const struct run *run, const char *whole)
{
    const char *id = run_typed_id(run);
    size_t stem = member_id_stem(id);
    return stem > 0 && strncmp(id, whole, stem) == 0 && whole[stem] == '\0';
}

struct range {
    uint32_t first;
    uint32_t last;
    uint32_t step;
};

static bool next_range(const char **cursor, struct range *range)
{
    if (!scan_number32(cursor, &range->first))
        return false;
    *range = (struct range){range->first, range->first, 1};
    if ((scan_literal(cursor, "-") && !scan_number32(cursor, &range->last)) ||
        (scan_literal(cursor, ":") && !scan_number32(cursor, &range->step)))
        return false;
    scan_literal(cursor, ",");
    return range->last >= range->first && range->step > 0;
}

/* What follows "100_[", or "" if the id is no range. */
static const char *ranges_of(const char *id)
{
    size_t stem = member_id_stem(id);
    const char *ranges = stem > 0 ? id + stem : "";
    return scan_literal(&ranges, "_[") ? ranges : "";
}

int64_t member_id_count(const char *id)
{
    int64_t count = 0;
    struct range range;
    for (const char *ranges = ranges_of(id); next_range(&ranges, &range);)
        count += (int64_t)((range.last - range.first) / range.step) + 1;
    return MAX(count, 1);
}

bool member_id_range_has(const char *id, const char *element)
{
    const char *ranges = ranges_of(id);
    size_t stem = member_id_stem(id);
    if (*ranges == '\0' || strncmp(id, element, stem + 1) != 0)
        return false;
    const char *at = element + stem + 1;
    uint32_t index = 0;
    if (!scan_number32(&at, &index) || *at != '\0')
        return false;
    for (struct range range; next_range(&ranges, &range);) {
        if (index >= range.first && index <= range.last && (index - range.first) % range.step == 0)
            return true;
    }
    return false;
}
