#include "jobs/usage/readers.h"

#include "common/alloc.h"

#include <jansson.h>
#include <pthread.h>
#include <sched.h>

/* With more, the one thread that adds up cannot keep pace. */
enum { MAX_THREADS = 8, SPARE_DAYS = 2 };

struct slot {
    struct day_entries entries;
    bool is_ready;
};

struct readers {
    const struct name_list *ledgers;
    const int32_t *days;
    size_t count;
    size_t begun;
    size_t handed_over;
    struct slot slots[MAX_THREADS + SPARE_DAYS];
    size_t slot_count;
    pthread_t threads[MAX_THREADS];
    size_t thread_count;
    pthread_mutex_t lock;
    pthread_cond_t changed;
};

/* Called with the lock, which it lets go meanwhile. */
static void read_next_day(struct readers *readers)
{
    size_t position = readers->begun++;
    pthread_mutex_unlock(&readers->lock);
    struct day_entries entries = {readers->days[position]};
    folder_read(readers->ledgers, &entries);
    pthread_mutex_lock(&readers->lock);
    readers->slots[position % readers->slot_count] = (struct slot){entries, true};
    pthread_cond_broadcast(&readers->changed);
}

static void *read_ahead(void *argument)
{
    struct readers *readers = argument;
    pthread_mutex_lock(&readers->lock);
    while (readers->begun < readers->count) {
        if (readers->begun < readers->handed_over + readers->slot_count)
            read_next_day(readers);
        else
            pthread_cond_wait(&readers->changed, &readers->lock);
    }
    pthread_mutex_unlock(&readers->lock);
    return NULL;
}

/* At least two, so that one can wait for the file server while the other works. */
static size_t threads_wanted(void)
{
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : MAX_THREADS;
    if (count < 2)
        return 2;
    return count < MAX_THREADS ? (size_t)count : MAX_THREADS;
}

struct readers *readers_start(const struct name_list *ledgers, const int32_t *days, size_t count)
{
    struct readers *readers = alloc_zeroed(1, sizeof *readers);
    size_t wanted = threads_wanted();
    *readers = (struct readers){ledgers, days, count, .slot_count = wanted + SPARE_DAYS};
    pthread_mutex_init(&readers->lock, NULL);
    pthread_cond_init(&readers->changed, NULL);
    /* jansson asks for this before threads use it. */
    json_object_seed(0);
    while (readers->thread_count < wanted &&
           pthread_create(&readers->threads[readers->thread_count], NULL, read_ahead, readers) == 0)
        readers->thread_count++;
    return readers;
}

struct day_entries readers_next(struct readers *readers)
{
    pthread_mutex_lock(&readers->lock);
    /* Login nodes limit each user's threads. */
    if (readers->thread_count == 0)
        read_next_day(readers);
    struct slot *slot = &readers->slots[readers->handed_over % readers->slot_count];
    while (!slot->is_ready)
        pthread_cond_wait(&readers->changed, &readers->lock);
    struct day_entries entries = slot->entries;
    slot->is_ready = false;
    readers->handed_over++;
    pthread_cond_broadcast(&readers->changed);
    pthread_mutex_unlock(&readers->lock);
    return entries;
}

void readers_finish(struct readers *readers)
{
    for (size_t i = 0; i < readers->thread_count; i++)
        pthread_join(readers->threads[i], NULL);
    pthread_cond_destroy(&readers->changed);
    pthread_mutex_destroy(&readers->lock);
    free(readers);
}
