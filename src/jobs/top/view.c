#include "jobs/top/view.h"

#include "common/index.h"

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

/* As the table shows it, so that idle jobs do not swap places over a few microseconds. */
static double hundredths(double number)
{
    return number < 1e9 ? (double)(int64_t)(number * 100 + 0.5) : number;
}

static int order_by_key(const struct row *left, const struct row *right, enum sort_key key)
{
    switch (key) {
    case SORT_USER: {
        int order = order_text(run_text(&row_job(left)->run, FIELD_USER),
                               run_text(&row_job(right)->run, FIELD_USER));
        return order != 0 ? order
                          : INDEX_ORDER((uint64_t)run_number(&row_job(left)->run, FIELD_UID),
                                        (uint64_t)run_number(&row_job(right)->run, FIELD_UID));
    }
    case SORT_STATE:
        return row_state_rank(left) - row_state_rank(right);
    case SORT_ELAPSED:
        return INDEX_ORDER(right->elapsed_ns, left->elapsed_ns);
    case SORT_CPU:
        return order_rising(-hundredths(left->cpus_used), -hundredths(right->cpus_used));
    case SORT_EFFICIENCY:
        return order_rising(hundredths(row_cpu_efficiency(left)),
                            hundredths(row_cpu_efficiency(right)));
    case SORT_MEMORY:
        return INDEX_ORDER(run_number(&right->run, FIELD_MEMORY_NEEDED),
                           run_number(&left->run, FIELD_MEMORY_NEEDED));
    case SORT_NAME:
        return order_text(run_text(&row_job(left)->run, FIELD_NAME),
                          run_text(&row_job(right)->run, FIELD_NAME));
    default:
        return 0;
    }
}

static int order_peers(const struct row *left, const struct row *right, enum sort_key key)
{
    int order = order_by_key(left, right, key);
    if (order == 0)
        order = run_compare_text(&left->run, &right->run,
                                 left->parent != NULL ? FIELD_STEP : FIELD_JOB);
    /* Rows are in the order of their hosts, and there of their instances. */
    return order != 0 ? order : INDEX_ORDER(left, right);
}

static int compare_rows(const void *left_item, const void *right_item, void *sort_key)
{
    const struct row *left = *(const struct row *const *)left_item;
    const struct row *right = *(const struct row *const *)right_item;
    enum sort_key key = *(const enum sort_key *)sort_key;
    if (row_job(left) != row_job(right))
        return order_peers(row_job(left), row_job(right), key);
    if (left->parent == NULL || right->parent == NULL)
        return INDEX_ORDER(left->parent != NULL, right->parent != NULL);
    return order_peers(left, right, key);
}

bool view_includes_owner(const struct view *view, const struct row *row)
{
    return run_is_owned_by(&row_job(row)->run, &view->users);
}

void view_append_users(struct text *text, const struct view *view, const char *prefix)
{
    for (size_t i = 0; i < view->users.count; i++)
        text_append_format(text, "%s%s", i == 0 ? prefix : ",", view->users.names[i]);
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
    const struct run *run = &row->run;
    return (run_text_is(run, FIELD_CPUS_SOURCE, "node") ? FEATURE_WHOLE_NODE : 0U) |
           (row->spread.partial ? FEATURE_PARTIAL : 0U) |
           (run_has(run, FIELD_ENERGY) || !isnan(row->watts) ? FEATURE_POWER : 0U) |
           (run_number(run, FIELD_ENERGY_ESTIMATE) > 0 ? FEATURE_ESTIMATE : 0U) |
           (run_has(run, FIELD_GPUS_LISTED) ? FEATURE_GPUS : 0U);
}

unsigned selection_features(struct selection selection)
{
    unsigned features = 0;
    const char *cluster = NULL;
    for (size_t i = 0; i < selection.count; i++) {
        const struct row *row = selection.rows[i];
        features |= features_of(row);
        if (cluster == NULL)
            cluster = run_text(&row_job(row)->run, FIELD_CLUSTER);
        else if (run_text(&row_job(row)->run, FIELD_CLUSTER) != NULL &&
                 strcmp(run_text(&row_job(row)->run, FIELD_CLUSTER), cluster) != 0)
            features |= FEATURE_CLUSTERS;
    }
    return features;
}
