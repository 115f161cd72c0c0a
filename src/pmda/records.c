#include "pmda/records.h"

#include "tracker/unit.h"

void records_add_key(struct registry *registry, const struct instance *instance, uint64_t key)
{
    journal_add(&registry->journal,
                &(struct record){RECORD_LISTED, instance->serial, (uint32_t)instance->id, key,
                                 instance->unit != NULL ? instance->unit->start_ns : 0,
                                 instance->name});
}

/* Once for each directory, as any one of them may be all that is left at the next start. */
void records_add_listing(struct registry *registry, const struct instance *instance)
{
    const struct group *group = instance->unit != NULL ? instance->unit->group : instance->group;
    hierarchy_set rest = group != NULL ? group->node.cgroup.present : 0;
    if (rest == 0)
        records_add_key(
            registry, instance,
            instance->whole != NULL ? (uint64_t)instance->whole->id << 32 | instance->part : 0);
    for (; rest != 0; rest &= rest - 1)
        records_add_key(registry, instance,
                        group_key(registry->tracker, group, hierarchy_first(rest)));
}

static struct record memo_record(const struct instance *instance)
{
    return (struct record){.kind = RECORD_MEMO,
                           .serial = instance->serial,
                           .id = (uint32_t)instance->id,
                           .time_ns = clock_monotonic(),
                           .text = instance->memo};
}

static void record_history(struct registry *registry, uint32_t serial)
{
    struct history *history = &registry->domains[serial].history;
    history_forget_old(history, clock_wall() / SECOND);
    struct text name = {0};
    const struct past_name *past = NULL;
    TAILQ_FOREACH (past, &history->oldest_first, link) {
        text_truncate(&name, 0);
        text_append(&name, past->base);
        text_append(&name, "#");
        text_append_number(&name, past->repeat);
        journal_add(&registry->journal, &(struct record){RECORD_PAST, serial, 0, 0,
                                                         past->last_used_s * SECOND, name.data});
    }
    text_free(&name);
}

static void record_everything(struct registry *registry)
{
    journal_restart(&registry->journal, (uint32_t)registry->id_ceiling);
    for (uint32_t serial = 0; serial < SERIAL_MOUNT; serial++) {
        const struct instances *instances = &registry->domains[serial].instances;
        record_history(registry, serial);
        for (size_t i = 0; i < instances->count; i++) {
            struct record memo = memo_record(instances->items[i]);
            if (!instances->items[i]->gone)
                records_add_listing(registry, instances->items[i]);
            if (!instances->items[i]->gone && memo.text != NULL)
                journal_add(&registry->journal, &memo);
        }
    }
}

bool records_rewrite(struct registry *registry, int32_t highest_id, int32_t room)
{
    registry->id_ceiling = highest_id < INT32_MAX - room ? highest_id + room : INT32_MAX;
    registry->rewritten_ns = clock_monotonic();
    record_everything(registry);
    return journal_replace(&registry->journal);
}

void records_add_memo(struct registry *registry, const struct instance *instance)
{
    struct record record = memo_record(instance);
    journal_add_memo(&registry->journal, &record);
}

void records_tidy(struct registry *registry)
{
    struct journal *journal = &registry->journal;
    int64_t age_ns = clock_monotonic() - registry->rewritten_ns;
    journal_flush(journal);
    if ((journal_is_failing(journal) && age_ns > MINUTE) ||
        (journal->copies[0].appended_bytes > 0 && age_ns > HOUR)) {
        records_rewrite(registry, registry->id_ceiling, 0);
    } else if (journal_is_bloated(journal)) {
        record_everything(registry);
        journal_compact(journal);
    }
}
