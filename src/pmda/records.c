#include "pmda/records.h"

#include "tracker/unit.h"

void add_key_entry(struct registry *registry, const struct instance *instance, uint64_t key)
{
    journal_add(&registry->journal,
                &(struct journal_entry){ENTRY_LISTED, instance->serial, (uint32_t)instance->id, key,
                                        instance->run != NULL ? instance->run->start_ns : 0,
                                        instance->name});
}

/* Once for each directory, as any one of them may be all that is left at the next start. */
void add_instance_entries(struct registry *registry, const struct instance *instance)
{
    const struct group *group = instance->run != NULL ? instance->run->group : instance->group;
    hierarchy_set rest = group != NULL ? group->node.cgroup.present : 0;
    if (rest == 0)
        add_key_entry(
            registry, instance,
            instance->parent != NULL ? (uint64_t)instance->parent->id << 32 | instance->number : 0);
    for (; rest != 0; rest &= rest - 1)
        add_key_entry(registry, instance,
                      group_key(registry->tracker, group, hierarchy_first(rest)));
}

static struct journal_entry counters_entry(const struct instance *instance)
{
    return (struct journal_entry){.kind = ENTRY_COUNTERS,
                                  .serial = instance->serial,
                                  .id = (uint32_t)instance->id,
                                  .time_ns = clock_monotonic(),
                                  .text = instance->counters};
}

static void add_history_entries(struct registry *registry, uint32_t serial)
{
    struct history *history = &registry->indoms[serial].history;
    history_forget_old(history, clock_wall() / SECOND);
    struct text name = {0};
    const struct past_name *past = NULL;
    TAILQ_FOREACH (past, &history->oldest_first, link) {
        text_truncate(&name, 0);
        text_append(&name, past->base);
        text_append(&name, "#");
        text_append_number(&name, past->repeat);
        journal_add(&registry->journal,
                    &(struct journal_entry){ENTRY_PAST_NAME, serial, 0, 0,
                                            past->last_used_s * SECOND, name.data});
    }
    text_free(&name);
}

static void add_all_entries(struct registry *registry)
{
    journal_restart(&registry->journal, (uint32_t)registry->id_ceiling);
    for (uint32_t serial = 0; serial < SERIAL_MOUNT; serial++) {
        const struct instances *instances = &registry->indoms[serial].instances;
        add_history_entries(registry, serial);
        for (size_t i = 0; i < instances->count; i++) {
            struct journal_entry entry = counters_entry(instances->items[i]);
            if (!instances->items[i]->gone)
                add_instance_entries(registry, instances->items[i]);
            if (!instances->items[i]->gone && entry.text != NULL)
                journal_add(&registry->journal, &entry);
        }
    }
}

bool rewrite_journal(struct registry *registry, int32_t highest_id, int32_t room)
{
    registry->id_ceiling = highest_id < INT32_MAX - room ? highest_id + room : INT32_MAX;
    registry->rewritten_ns = clock_monotonic();
    add_all_entries(registry);
    return journal_replace(&registry->journal);
}

void add_counters_entry(struct registry *registry, const struct instance *instance)
{
    struct journal_entry entry = counters_entry(instance);
    journal_add_counters(&registry->journal, &entry);
}

void maintain_journal(struct registry *registry)
{
    struct journal *journal = &registry->journal;
    int64_t age_ns = clock_monotonic() - registry->rewritten_ns;
    journal_flush(journal);
    if ((journal_is_failing(journal) && age_ns > MINUTE) ||
        (journal->copies[0].appended_bytes > 0 && age_ns > HOUR)) {
        rewrite_journal(registry, registry->id_ceiling, 0);
    } else if (journal_is_too_long(journal)) {
        add_all_entries(registry);
        journal_compact(journal);
    }
}
