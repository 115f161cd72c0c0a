#include "jobs/model/field.h"

const struct field_info fields[FIELD_COUNT] = {
#define FIELD(id, ...) [FIELD_##id] = {__VA_ARGS__},
#include "jobs/model/field_table.h"
#undef FIELD
};

field_set fields_with_use(enum field_use use)
{
    field_set set = {0};
    for (enum field field = 0; field < FIELD_COUNT; field++)
        field_set_put(&set, field, fields[field].use == use);
    return set;
}

field_set all_fields(void)
{
    field_set set = {0};
    for (enum field field = 0; field < FIELD_COUNT; field++)
        field_set_put(&set, field, true);
    return set;
}

field_set reported_fields(void)
{
    return field_set_union(fields_with_use(USE_LEDGER), fields_with_use(USE_DETAIL));
}
