#include "jobs/model/field.h"

_Static_assert(FIELD_COUNT <= 8 * sizeof(field_set), "a field_set has a bit for each field");

const struct field_info fields[FIELD_COUNT] = {
#define FIELD(id, ...) [FIELD_##id] = {__VA_ARGS__},
#include "jobs/model/field_table.h"
#undef FIELD
};

field_set fields_with_use(enum field_use use)
{
    field_set set = 0;
    for (enum field field = 0; field < FIELD_COUNT; field++)
        set |= fields[field].use == use ? FIELD_BIT(field) : 0;
    return set;
}
