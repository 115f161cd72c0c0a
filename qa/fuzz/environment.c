/* A task's environment or a hook's record, with newlines and NULs exchanged. */
#include "fuzz.h"

#include "agent/batch/batch.h"
#include "agent/batch/details.h"
#include "common/hostlist.h"
#include "common/scan.h"

#include <jansson.h>

enum { MAX_HOSTS = 300 };

typedef void details_parser(const struct environment *environment, struct details *details);

struct hosts_seen {
    size_t count;
    struct text last;
};

static bool see_host(const char *name, void *context)
{
    struct hosts_seen *seen = context;
    REQUIRE(name[0] != '\0');
    text_truncate(&seen->last, 0);
    text_append(&seen->last, name);
    return ++seen->count < MAX_HOSTS;
}

/* False if the list is too long to be spelled out quickly. */
static bool check_host_list(const char *list)
{
    struct hosts_seen seen = {0};
    size_t count = 0;
    size_t position = 0;
    bool is_sound = hostlist_walk(list, see_host, &seen) == NULL && seen.count > 0;
    bool is_counted = hostlist_count(list, &count);
    if (seen.count < MAX_HOSTS)
        REQUIRE(is_counted == is_sound && count == (is_sound ? seen.count : 0));
    else
        REQUIRE(!is_counted || count >= MAX_HOSTS);
    if (seen.count > 0)
        REQUIRE(hostlist_position(list, seen.last.data, &position) && position < seen.count);
    text_free(&seen.last);
    return seen.count < MAX_HOSTS;
}

static void check_gpu_list(const char *list)
{
    struct text again = {0};
    gpu_list_merge(&again, list);
    gpu_list_merge(&again, list);
    REQUIRE(same_string(again.data, list) && again.length <= MAX_GPU_LIST_BYTES);
    REQUIRE(gpu_list_matches(list, "GPU-1", 0, 4) <= gpu_list_count(list));
    /* It goes into a memo as it is. */
    REQUIRE(strpbrk(list, "; \n") == NULL);
    text_free(&again);
}

static void check_text(const char *text)
{
    struct text json = {0};
    text_append_json(&json, text);
    json_t *string = json_loads(json.data, JSON_DECODE_ANY, NULL);
    REQUIRE(json_is_string(string) && is_printable(json_string_value(string)));
    REQUIRE(strchr(json_string_value(string), '\n') == NULL && strlen(text) <= MAX_DETAIL_BYTES);
    json_decref(string);
    text_free(&json);
}

/* `own` has only the schedulers' variables, and nothing of the others may get out. */
static void check_parser(details_parser *parse, const struct text *all, const struct text *own)
{
    struct details details = {0};
    struct details from_own = {0};
    parse(&(struct environment){all->data, all->length}, &details);
    parse(&(struct environment){text_string(own), own->length}, &from_own);
    REQUIRE(details.known == from_own.known);
    REQUIRE(memcmp(details.numbers, from_own.numbers, sizeof details.numbers) == 0);
    for (enum detail detail = 0; detail < DETAIL_TEXT_COUNT; detail++) {
        const char *text = details.texts[detail];
        REQUIRE(same_string(text, from_own.texts[detail]));
        if (text == NULL)
            continue;
        REQUIRE(details_has(&details, detail) && text[0] != '\0');
        (detail >= DETAIL_GPU_IDS ? check_gpu_list : check_text)(text);
    }
    REQUIRE(!details_has(&details, DETAIL_NODES) || details_number(&details, DETAIL_NODES) > 0);
    REQUIRE(!details_has(&details, DETAIL_ATTEMPT) || details_number(&details, DETAIL_ATTEMPT) > 0);
    details_free(&details);
    details_free(&from_own);
}

/* Without an entry that was cut short. */
static struct text own_variables(const struct text *all)
{
    struct text own = {0};
    for (const char *entry = all->data; entry + strlen(entry) < all->data + all->length;
         entry += strlen(entry) + 1) {
        const char *rest = entry;
        if (scan_literal(&rest, "SLURM") || scan_literal(&rest, "LSB_") ||
            scan_literal(&rest, "PBS_") || scan_literal(&rest, "CUDA_VISIBLE_DEVICES"))
            text_append_bytes(&own, entry, strlen(entry) + 1);
    }
    return own;
}

TARGET(environment)
{
    static const struct scheduler *const schedulers[] = {&slurm_scheduler, &lsf_scheduler,
                                                         &pbs_scheduler, &torque_scheduler};
    struct text all = input_part(&input);
    for (char *at = all.data; at < all.data + all.length; at++) {
        if (*at == '\n' || *at == '\0')
            *at = *at == '\n' ? '\0' : '\n';
    }
    struct text own = own_variables(&all);
    const char *nodes =
        environment_get(&(struct environment){all.data, all.length}, "SLURM_NODELIST");
    /* Only a hook's list, which is the scheduler's own, is ever spelled out. */
    bool is_short = nodes == NULL || check_host_list(nodes);
    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        check_parser(schedulers[i]->details_from_task, &all, &own);
        if (schedulers[i]->details_from_hook != NULL && is_short)
            check_parser(schedulers[i]->details_from_hook, &all, &own);
    }
    struct batch_id id;
    if (slurm_scheduler.job_id_from_title(all.data, &id))
        REQUIRE(strstr(all.data, id.text) != NULL && id.text[strspn(id.text, "0123456789")] == 0);
    text_free(&own);
    text_free(&all);
}
