/*
 * make_archive ARCHIVE HOST <SCRIPT: writes an archive with chosen values. The script's lines:
 *
 *   set METRIC[INSTANCE] VALUE   in every record from now on; a string is the rest of the line
 *   rate METRIC[INSTANCE] N      from the last record on it grows by N a second, from 0 if not set
 *   drop PATTERN                 no more values for each METRIC:INSTANCE: that matches: *:7.0:*
 *   write TIME                   one record, at so many seconds since the epoch
 *   write TIME EVERY             a record every so many seconds after the last, up to TIME
 *   mark                         a break in the archive
 *   metric NAME TYPE SEMANTICS UNITS [DOMAIN]   declares one that is not the agent's:
 *                                u32, u64, float, double or string; counter, instant or discrete;
 *                                units such as Kbyte, or none; a number for its instance domain
 *
 * The agent's metrics are known, and are named without "linux_cgroups.".
 */
#include "agent/pmda/metric.h"
#include "common/alloc.h"
#include "common/index.h"
#include "common/scan.h"

#include "domain.h"

#include <err.h>
#include <fnmatch.h>
#include <math.h>
#include <pcp/import.h>

#if PM_VERSION_CURRENT >= PM_VERSION(7, 2, 0)
#define STAMP_FRACTIONS 1e9
#else
#define STAMP_FRACTIONS 1e6
#endif
#if PM_VERSION_CURRENT >= PM_VERSION(7, 0, 0) && PM_VERSION_CURRENT < PM_VERSION(7, 2, 0)
typedef pmResult_v2 import_result;
#else
typedef pmResult import_result;
#endif

enum { OTHER_DOMAIN = 60, MOST_METRICS = 1000 };

struct value {
    char *key; /* METRIC:INSTANCE: */
    int instance;
    long double number;
    long double rate;
    char *string;
};

struct declared {
    char *name;
    pmDesc description;
    struct value *values;
    size_t count;
    size_t capacity;
};

struct named {
    pmInDom domain;
    char *name;
    int id;
};

static struct declared metrics[MOST_METRICS];
static size_t metric_count;
static void *instances;
static double last_time;

static int checked(int status, const char *what)
{
    if (status < 0)
        errx(EXIT_FAILURE, "%s: %s", what, pmiErrStr(status));
    return status;
}

static char *next_word(char **line)
{
    char *word = strsep(line, " ");
    if (word == NULL)
        errx(EXIT_FAILURE, "a line has too few words");
    return word;
}

static long double number_of(const char *word)
{
    char *end = NULL;
    long double number = strtold(word, &end);
    if (end == word || *end != '\0')
        errx(EXIT_FAILURE, "not a number: %s", word);
    return number;
}

static struct declared *declare(const char *name, const char *whole_name, pmDesc description)
{
    if (metric_count == MOST_METRICS)
        errx(EXIT_FAILURE, "too many metrics");
    checked(pmiAddMetric(whole_name, description.pmid, description.type, description.indom,
                         description.sem, description.units),
            name);
    metrics[metric_count] = (struct declared){alloc_string(name), description};
    return &metrics[metric_count++];
}

static void declare_other(char *line)
{
    const char *name = next_word(&line);
    const char *type = next_word(&line);
    const char *semantics = next_word(&line);
    const char *units = next_word(&line);
    pmDesc description = {.pmid = pmiID(OTHER_DOMAIN, 0, (int)metric_count), .sem = PM_SEM_COUNTER};
    while (description.type < PM_TYPE_AGGREGATE &&
           strcasecmp(pmTypeStr(description.type), type) != 0)
        description.type++;
    while (description.sem <= PM_SEM_DISCRETE && strcmp(pmSemStr(description.sem), semantics) != 0)
        description.sem++;
    description.indom = line != NULL ? pmiInDom(OTHER_DOMAIN, (int)number_of(line)) : PM_INDOM_NULL;
    double factor = 1;
    char *problem = NULL;
    if (strcmp(units, "none") != 0)
        checked(pmParseUnitsStr(units, &description.units, &factor, &problem), units);
    declare(name, name, description);
}

static struct declared *find_metric(const char *name)
{
    for (size_t i = 0; i < metric_count; i++) {
        if (strcmp(metrics[i].name, name) == 0)
            return &metrics[i];
    }
    for (uint32_t cluster = 0; cluster < CLUSTER_COUNT; cluster++) {
        for (const struct metric *row = NULL; (row = metric_next(cluster, row)) != NULL;) {
            char whole[128];
            snprintf(whole, sizeof whole, "linux_cgroups.%s.%s", metric_cluster_name(cluster),
                     row->name);
            if (strcmp(strchr(whole, '.') + 1, name) != 0)
                continue;
            uint32_t serial = metric_serial(cluster, row);
            return declare(name, whole,
                           (pmDesc){pmID_build(LINUX_CGROUPS, cluster, row->item), row->kind->type,
                                    serial != SERIAL_NONE ? pmInDom_build(LINUX_CGROUPS, serial)
                                                          : PM_INDOM_NULL,
                                    row->kind->semantics, row->kind->units});
        }
    }
    errx(EXIT_FAILURE, "no such metric: %s", name);
}

static int compare_instances(const void *left, const void *right)
{
    const struct named *a = left;
    const struct named *b = right;
    return a->domain != b->domain ? INDEX_ORDER(a->domain, b->domain) : strcmp(a->name, b->name);
}

static int instance_id(pmInDom domain, char *name)
{
    static int next_id = 5000;
    struct named *found = index_find(&instances, &(struct named){domain, name}, compare_instances);
    if (found == NULL) {
        found = alloc_zeroed(1, sizeof *found);
        /* As in PCP's own agent, a CPU's id is its number. */
        const char *rest = name;
        uint32_t cpu = 0;
        bool is_cpu = scan_literal(&rest, "cpu") && scan_number32(&rest, &cpu);
        *found = (struct named){domain, alloc_string(name), is_cpu ? (int)cpu : next_id++};
        checked(pmiAddInstance(domain, name, found->id), name);
        index_add(&instances, found, compare_instances);
    }
    return found->id;
}

/* Takes METRIC[INSTANCE] apart, and declares both. */
static struct declared *find_target(char *target, const char **instance_name, int *instance)
{
    struct declared *metric = find_metric(strsep(&target, "["));
    if ((target == NULL) != (metric->description.indom == PM_INDOM_NULL))
        errx(EXIT_FAILURE, "%s %s instance", metric->name, target ? "takes no" : "needs an");
    char *name = strsep(&target, "]");
    *instance_name = name != NULL ? name : "";
    *instance = name != NULL ? instance_id(metric->description.indom, name) : (int)PM_IN_NULL;
    return metric;
}

static void change_value(bool is_rate, char *line)
{
    const char *name = NULL;
    int instance = 0;
    struct declared *metric = find_target(next_word(&line), &name, &instance);
    size_t i = 0;
    while (i < metric->count && metric->values[i].instance != instance)
        i++;
    if (i == metric->count) {
        metric->values =
            alloc_room(metric->values, &metric->capacity, ++metric->count, sizeof *metric->values);
        metric->values[i] = (struct value){alloc_format("%s:%s:", metric->name, name), instance};
    }
    struct value *value = &metric->values[i];
    if (metric->description.type == PM_TYPE_STRING) {
        free(value->string);
        value->string = alloc_string(line != NULL ? line : "");
    } else {
        *(is_rate ? &value->rate : &value->number) = number_of(next_word(&line));
    }
}

static void drop_values(const char *pattern)
{
    for (struct declared *metric = metrics; metric < metrics + metric_count; metric++) {
        for (size_t i = metric->count; i-- > 0;) {
            if (fnmatch(pattern, metric->values[i].key, 0) != 0)
                continue;
            free(metric->values[i].key);
            free(metric->values[i].string);
            metric->values[i] = metric->values[--metric->count];
        }
    }
}

static pmAtomValue atom_of(const struct value *value, int type)
{
    switch (type) {
    case PM_TYPE_STRING:
        return (pmAtomValue){.cp = value->string};
    case PM_TYPE_FLOAT:
        return (pmAtomValue){.f = (float)value->number};
    case PM_TYPE_DOUBLE:
        return (pmAtomValue){.d = (double)value->number};
    case PM_TYPE_32:
    case PM_TYPE_U32:
        return (pmAtomValue){.ul = (uint32_t)(value->number + 0.5)};
    default:
        return (pmAtomValue){.ull = (uint64_t)(value->number + 0.5)};
    }
}

static int put_value(pmValue *stored, const struct value *value, int type)
{
    pmAtomValue atom = atom_of(value, type);
    stored->inst = value->instance;
    if (type == PM_TYPE_32 || type == PM_TYPE_U32) {
        stored->value.lval = atom.l;
        return PM_VAL_INSITU;
    }
    size_t size = type == PM_TYPE_FLOAT ? sizeof atom.f : sizeof atom.ull;
    if (type == PM_TYPE_STRING)
        size = strlen(atom.cp) + 1;
    pmValueBlock *block = alloc_zeroed(1, sizeof *block + size);
    block->vtype = (uint8_t)type;
    block->vlen = (PM_VAL_HDR_SIZE + size) & 0xffffff;
    memcpy((char *)block + PM_VAL_HDR_SIZE, type == PM_TYPE_STRING ? atom.cp : (char *)&atom, size);
    stored->value.pval = block;
    return PM_VAL_DPTR;
}

static void write_record(double time)
{
    import_result *result = alloc_zeroed(1, sizeof *result + metric_count * sizeof(pmValueSet *));
    result->timestamp = (__typeof__(result->timestamp)){
        (time_t)time, (long)(fmod(time, 1) * STAMP_FRACTIONS + 0.5)};
    for (struct declared *metric = metrics; metric < metrics + metric_count; metric++) {
        if (metric->count == 0)
            continue;
        pmValueSet *set = alloc_zeroed(1, sizeof *set + metric->count * sizeof(pmValue));
        pmValue *stored = set->vlist;
        set->pmid = metric->description.pmid;
        set->numval = (int)metric->count;
        for (size_t i = 0; i < metric->count; i++) {
            if (last_time > 0)
                metric->values[i].number += metric->values[i].rate * (time - last_time);
            set->valfmt = put_value(&stored[i], &metric->values[i], metric->description.type);
        }
        result->vset[result->numpmid++] = set;
    }
    checked(result->numpmid > 0 ? pmiPutResult(result) : PMI_ERR_NODATA, "write");
    for (int i = 0; i < result->numpmid; i++) {
        pmValue *stored = result->vset[i]->vlist;
        for (int j = 0; result->vset[i]->valfmt != PM_VAL_INSITU && j < result->vset[i]->numval;
             j++)
            free(stored[j].value.pval);
        free(result->vset[i]);
    }
    free(result);
    last_time = time;
}

static void write_records(char *line)
{
    double until = (double)number_of(next_word(&line));
    double every = line != NULL ? (double)number_of(line) : 0;
    while (every > 0 && last_time > 0 && last_time + every * 1.001 < until)
        write_record(last_time + every);
    write_record(until);
}

static void carry_out(const char *command, char *line)
{
    if (strcmp(command, "set") == 0 || strcmp(command, "rate") == 0)
        change_value(command[0] == 'r', line);
    else if (strcmp(command, "drop") == 0)
        drop_values(next_word(&line));
    else if (strcmp(command, "write") == 0)
        write_records(line);
    else if (strcmp(command, "mark") == 0)
        checked(pmiPutMark(), "mark");
    else if (strcmp(command, "metric") != 0 && command[0] != '\0' && command[0] != '#')
        errx(EXIT_FAILURE, "no such command: %s", command);
}

/* libpcp_import writes a whole domain again for each new instance, so all are added first. */
static void prepare(const char *command, char *line)
{
    if (strcmp(command, "metric") == 0)
        declare_other(line);
    else if (strcmp(command, "set") == 0 || strcmp(command, "rate") == 0)
        find_target(next_word(&line), &(const char *){NULL}, &(int){0});
}

static void each_line(const char *script, void (*act)(const char *command, char *line))
{
    char *copy = alloc_string(script);
    for (char *rest = copy; rest != NULL;) {
        char *line = strsep(&rest, "\n");
        const char *command = next_word(&line);
        act(command, line);
    }
    free(copy);
}

int main(int argc, char **argv)
{
    char *script = NULL;
    if (argc != 3 || getdelim(&script, &(size_t){0}, '\0', stdin) < 0)
        errx(2, "usage: make_archive ARCHIVE HOST <SCRIPT");
    checked(pmiStart(argv[1], 0), argv[1]);
    checked(pmiSetHostname(argv[2]), argv[2]);
    checked(pmiSetTimezone("UTC"), "UTC");
    each_line(script, prepare);
    each_line(script, carry_out);
    free(script);
    checked(pmiEnd(), argv[1]);
    return EXIT_SUCCESS;
}
