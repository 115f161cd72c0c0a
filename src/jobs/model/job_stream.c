#include "jobs/model/job_stream.h"

#include "common/alloc.h"

/* The runs with one id: one job, or more if the id has wrapped or several clusters use it. */
struct pending {
    struct hashed link;
    struct run *runs;
    int64_t due_ns; /* until the horizon is before this, each of its jobs can still grow */
    char id[];
};

static void hold(struct pending *pending, struct run *run)
{
    int64_t due_ns = job_earliest_end(run);
    if (pending->runs == NULL || due_ns > pending->due_ns)
        pending->due_ns = due_ns;
    run->next = pending->runs;
    pending->runs = run;
}

void job_stream_prefetch(const struct job_stream *stream, const struct run *run)
{
    if (run_has(run, FIELD_JOB))
        hash_prefetch(&stream->index, hash_text(0, run_text(run, FIELD_JOB)));
}

void job_stream_add(struct job_stream *stream, struct run *run)
{
    const char *id = run_text(run, FIELD_JOB);
    uint64_t hash = hash_text(0, id);
    struct pending *pending = hash_first(&stream->index, hash);
    while (pending != NULL && strcmp(pending->id, id) != 0)
        pending = hash_next(&pending->link);
    if (pending == NULL) {
        pending = alloc_zeroed(1, sizeof *pending + strlen(id) + 1);
        memcpy(pending->id, id, strlen(id) + 1);
        hash_add(&stream->index, &pending->link, hash);
        stream->pending = alloc_room(stream->pending, &stream->capacity, stream->count + 1,
                                     sizeof(struct pending *));
        stream->pending[stream->count++] = pending;
    }
    hold(pending, run);
}

/* Visits the jobs that started after the last one that can still grow. */
static void flush_id(struct job_stream *stream, struct pending *pending, int64_t horizon_ns)
{
    struct run_list *runs = &stream->scratch;
    for (runs->count = 0; pending->runs != NULL; pending->runs = pending->runs->next)
        run_list_add(runs, pending->runs);
    job_drop_copies(runs);
    job_split(*runs);
    while (runs->count > 0) {
        struct run_list own = job_runs_at(*runs, runs->count - 1);
        if (job_earliest_end(own.items[0]) <= horizon_ns)
            break;
        struct job job = job_join(own, NULL);
        stream->visit(&job, stream->context);
        for (size_t i = 0; i < own.count; i++)
            run_free(own.items[i]);
        runs->count -= own.count;
    }
    for (size_t i = 0; i < runs->count; i++)
        hold(pending, runs->items[i]);
}

static void flush(struct job_stream *stream, int64_t horizon_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < stream->count; i++) {
        struct pending *pending = stream->pending[i];
        /* These have waited for days of the ledger, and left the processor's cache. */
        if (i + 8 < stream->count)
            __builtin_prefetch(stream->pending[i + 8]);
        if (i + 4 < stream->count && stream->pending[i + 4]->due_ns > horizon_ns)
            run_prefetch(stream->pending[i + 4]->runs);
        if (i + 2 < stream->count && stream->pending[i + 2]->due_ns > horizon_ns) {
            if (stream->pending[i + 2]->runs->next != NULL)
                run_prefetch(stream->pending[i + 2]->runs->next);
            hash_prefetch(&stream->index, stream->pending[i + 2]->link.hash);
        }
        if (pending->due_ns > horizon_ns)
            flush_id(stream, pending, horizon_ns);
        if (pending->runs != NULL) {
            stream->pending[kept++] = pending;
        } else {
            hash_remove(&stream->index, &pending->link);
            free(pending);
        }
    }
    stream->count = stream->count_when_flushed = kept;
}

void job_stream_advance(struct job_stream *stream, int64_t horizon_ns)
{
    /* A flush looks at every id, so it waits until there is something to gain. */
    if (stream->count > stream->count_when_flushed + stream->count_when_flushed / 4)
        flush(stream, horizon_ns);
}

void job_stream_finish(struct job_stream *stream)
{
    flush(stream, INT64_MIN);
    hash_free(&stream->index);
    free(stream->pending);
    free(stream->scratch.items);
}
