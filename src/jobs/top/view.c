#include "jobs/top/view.h"

#include "common/index.h"
#include "common/scan.h"

#include <math.h>

const char *view_sort_name(enum sort_key key)
{
    static const char *const names[SORT_KEY_COUNT] = {
        [SORT_JOB] = "job",         [SORT_USER] = "user", [SORT_STATE] = "state",
        [SORT_ELAPSED] = "elapsed", [SORT_CPU] = "cpu",   [SORT_EFFICIENCY] = "efficiency",
        [SORT_MEMORY] = "memory",   [SORT_NAME] = "name"};
    return names[key];
}

/* What is unknown comes last, here and in the next. */
static int order_text(const char *left, const char *right)
{
    if (left == NULL || right == NULL)
        return INDEX_ORDER(left == NULL, right == NULL);
    return strverscmp(left, right);
}

static int order_rising(double left, double right)
{
    if (isnan(left) || isnan(right))
        return INDEX_ORDER(isnan(left) != 0, isnan(right) != 0);
    return INDEX_ORDER(left, right);
}

int view_state_rank(const struct row *row)
{
    static const char *const states[] = {"running", "idle", "stale", STATE_MISSING, "ended"};
    size_t rank = 0;
    while (rank < COUNT_OF(states) && !row_is_in_state(row, states[rank]))
        rank++;
    return (int)rank;
}

/* As the table shows it, so that idle jobs do not swap places over a few microseconds. */
static double hundredths(double number)
{
    return number < 1e9 ? (double)(int64_t)(number * 100 + 0.5) : number;
}

static int order_by_key(const struct row *left, const struct row *right, enum sort_key key)
{
    switch (key) {
    case SORT_USER: {
        int order = order_text(left->job.user, right->job.user);
        return order != 0 ? order : INDEX_ORDER((uint64_t)left->job.uid, (uint64_t)right->job.uid);
    }
    case SORT_STATE:
        return view_state_rank(left) - view_state_rank(right);
    case SORT_ELAPSED:
        return INDEX_ORDER(right->elapsed_ns, left->elapsed_ns);
    case SORT_CPU:
        return order_rising(-hundredths(left->cpus_used), -hundredths(right->cpus_used));
    case SORT_EFFICIENCY:
        return order_rising(hundredths(row_cpu_efficiency(left)),
                            hundredths(row_cpu_efficiency(right)));
    case SORT_MEMORY:
        return INDEX_ORDER(right->needed_bytes, left->needed_bytes);
    case SORT_NAME:
        return order_text(left->job.name, right->job.name);
    default:
        return 0;
    }
}

static int order_peers(const struct row *left, const struct row *right, enum sort_key key)
{
    int order = order_by_key(left, right, key);
    if (order == 0)
        order = order_text(left->id, right->id);
    /* Rows are in the order of their hosts, and there of their instances. */
    return order != 0 ? order : INDEX_ORDER(left, right);
}

static const struct row *job_of(const struct row *row)
{
    return row->parent != NULL ? row->parent : row;
}

static int compare_rows(const void *left_item, const void *right_item, void *sort_key)
{
    const struct row *left = *(const struct row *const *)left_item;
    const struct row *right = *(const struct row *const *)right_item;
    enum sort_key key = *(const enum sort_key *)sort_key;
    if (job_of(left) != job_of(right))
        return order_peers(job_of(left), job_of(right), key);
    if (left->parent == NULL || right->parent == NULL)
        return INDEX_ORDER(left->parent != NULL, right->parent != NULL);
    return order_peers(left, right, key);
}

bool view_includes_owner(const struct view *view, const struct row *row)
{
    const char *user = view->user;
    if (user == NULL || (row->job.user != NULL && strcmp(row->job.user, user) == 0))
        return true;
    uint32_t uid = 0;
    return scan_number32(&user, &uid) && *user == '\0' && uid == row->job.uid;
}

static bool includes(const struct view *view, const struct row *row)
{
    if (row->parent != NULL && !(view->steps && includes(view, row->parent)))
        return false;
    return view_includes_owner(view, row) && (view->ended || !row_is_in_state(row, "ended"));
}

struct selection view_select(const struct view *view, const struct rows *rows)
{
    struct selection selection = {alloc_zeroed(rows->count + 1, sizeof(struct row *))};
    for (size_t i = 0; i < rows->count; i++) {
        if (includes(view, &rows->items[i]))
            selection.rows[selection.count++] = &rows->items[i];
    }
    enum sort_key key = view->sort;
    qsort_r(selection.rows, selection.count, sizeof(struct row *), compare_rows, &key);
    return selection;
}

static unsigned features_of(const struct row *row)
{
    const struct devices *devices = &row->devices;
    return (row->allocation.source == CPUS_OF_NODE ? FEATURE_WHOLE_NODE : 0U) |
           (row->spread.partial ? FEATURE_PARTIAL : 0U) |
           (devices->energy_uj != UNKNOWN || !isnan(devices->watts) ? FEATURE_POWER : 0U) |
           (devices->energy_uj != UNKNOWN && devices->energy_estimate > 0 ? FEATURE_ESTIMATE : 0U) |
           (devices->gpus > 0 ? FEATURE_GPUS : 0U);
}

unsigned selection_features(struct selection selection)
{
    unsigned features = 0;
    const char *cluster = NULL;
    for (size_t i = 0; i < selection.count; i++) {
        const struct row *row = selection.rows[i];
        features |= features_of(row);
        if (cluster == NULL)
            cluster = row->job.cluster;
        else if (row->job.cluster != NULL && strcmp(row->job.cluster, cluster) != 0)
            features |= FEATURE_CLUSTERS;
    }
    return features;
}
