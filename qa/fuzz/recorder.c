/*
 * A checkpoint; then a part with damage to a sound archive, a line for each piece: "FILE OFFSET"
 * cuts or lengthens the file, and "FILE OFFSET WORD" writes there. FILE is meta, index or 0.
 */
#include "fuzz.h"

#include "common/file.h"
#include "common/scan.h"
#include "jobs/ledger/layout.h"
#include "jobs/record/checkpoint.h"
#include "jobs/record/job_archive.h"

#include <fcntl.h>

enum { SAMPLES = 3, MAX_OFFSET = 4096 };

static struct metric metric = {"cpu", {1, PM_TYPE_U32, PM_INDOM_NULL, PM_SEM_COUNTER}};

static void check_record(const struct tracked_run *tracked)
{
    json_t *record =
        tracked_make_record(tracked, NULL, "n1", (struct ending){tracked->seen_ns, "lost"}, NULL);
    int64_t start_ns = ledger_record_time(record, "start");
    REQUIRE(start_ns >= 0 && ledger_record_time(record, "end") >= start_ns);
    REQUIRE(json_is_string(json_object_get(record, "job")));
    json_decref(record);
}

/* Loads it and saves it as "saved". Returns how many jobs it has, or -1. */
static int copy_checkpoint(const struct directory *spool, const char *path, struct text *saved)
{
    struct checkpoint checkpoint = {0};
    struct tracked_runs jobs = TAILQ_HEAD_INITIALIZER(jobs);
    int count = checkpoint_load(spool, path, &checkpoint, &jobs) == 0 ? 0 : -1;
    REQUIRE(checkpoint_save(spool, "saved", &checkpoint, &jobs) == 0);
    REQUIRE(file_read("saved", SIZE_MAX, saved) == 0);
    for (struct tracked_run *job = TAILQ_FIRST(&jobs), *next = NULL; job != NULL;
         job = next, count++) {
        next = TAILQ_NEXT(job, link);
        for (const struct tracked_run *tracked = job; tracked != NULL;
             tracked = tracked_next(tracked))
            check_record(tracked);
        tracked_free(&jobs, job);
    }
    checkpoint_free(&checkpoint);
    return count;
}

static int count_sound_jobs(struct input lines)
{
    int count = 0;
    for (bool first = true; lines.length > 0; first = false) {
        struct text line = input_line(&lines);
        json_t *job = json_loadb(line.data, line.length, 0, NULL);
        const char *text = NULL;
        json_int_t start_ns = -1;
        int is_step = 0;
        count += !first &&
                 json_unpack(job, "{ss ss sI sb}", "record_id", &text, "id", &text, "start_ns",
                             &start_ns, "is_step", &is_step) == 0 &&
                 start_ns >= 0 && start_ns < INT64_MAX / 2 && !is_step;
        json_decref(job);
        text_free(&line);
    }
    return count;
}

static void check_checkpoint(const struct directory *spool, const struct text *content)
{
    struct text first = {0};
    struct text second = {0};
    scratch_append("checkpoint", content);
    int count = copy_checkpoint(spool, "checkpoint", &first);
    /* Damage costs no other line's job. */
    REQUIRE(count < 0 || count >= count_sound_jobs((struct input){content->data, content->length}));
    REQUIRE(copy_checkpoint(spool, "saved", &second) == MAX(count, 0));
    REQUIRE(strcmp(first.data, second.data) == 0);
    text_free(&first);
    text_free(&second);
}

static void add_sample(struct archive *archive, int64_t time_ns)
{
    struct addition addition = {.first_ns = time_ns, .last_ns = time_ns};
    if (!archive_exists(archive)) {
        struct text label = {0};
        format_label(&label, "n1", "UTC", time_ns);
        memcpy(archive->label, label.data, LABEL_BYTES);
        text_free(&label);
        format_description(&addition.meta, &metric.description, metric.name);
    }
    format_help(&addition.meta, PM_TEXT_PMID | PM_TEXT_ONELINE, metric.description.pmid, "help");
    format_sample(&addition.data, time_ns, &(struct archive_value){&metric.description}, 1);
    REQUIRE(archive_append(archive, &addition) == 0);
    text_free(&addition.meta);
    text_free(&addition.data);
}

static void damage(const char *line)
{
    static const char *const files[] = {"job.meta", "job.index", "job.0"};
    size_t file = 0;
    while (file < COUNT_OF(files) && !scan_literal(&line, strchr(files[file], '.') + 1))
        file++;
    uint32_t offset = 0;
    uint32_t word = 0;
    if (file == COUNT_OF(files) || !scan_literal(&line, " ") || !scan_number32(&line, &offset))
        return;
    int fd = open(files[file], O_WRONLY | O_CLOEXEC);
    char bytes[WORD_BYTES];
    if (scan_literal(&line, " ") && scan_number32(&line, &word)) {
        format_set_word(bytes, word);
        REQUIRE(pwrite(fd, bytes, sizeof bytes, offset % MAX_OFFSET) == sizeof bytes);
    } else {
        REQUIRE(ftruncate(fd, offset % MAX_OFFSET) == 0);
    }
    close(fd);
}

static struct index_entry resume(struct archive *archive)
{
    struct text records = {0};
    struct metadata metadata = {0};
    struct catalog catalog = {&metric, 1};
    REQUIRE(archive_resume(archive, &records) == 0);
    metadata_resume(&metadata, &catalog, &records);
    if (archive_exists(archive)) {
        REQUIRE(directory_size(archive->directory, "job.meta") ==
                (int64_t)(LABEL_BYTES + records.length));
        REQUIRE(directory_size(archive->directory, "job.0") == archive->end.data_offset);
    }
    metadata_free(&metadata);
    text_free(&records);
    return archive->end;
}

static bool same_end(struct index_entry one, struct index_entry other)
{
    return one.time_ns == other.time_ns && one.meta_offset == other.meta_offset &&
           one.data_offset == other.data_offset;
}

static void check_archive(const struct directory *spool, struct input lines)
{
    struct archive archive = {spool, "job"};
    for (int64_t second = 1; second <= SAMPLES; second++)
        add_sample(&archive, second * SECOND);
    REQUIRE(archive_seal(&archive) == 0);
    while (lines.length > 0) {
        struct text line = input_line(&lines);
        damage(line.data);
        text_free(&line);
    }
    archive = (struct archive){spool, "job"};
    struct index_entry end = resume(&archive);
    REQUIRE(same_end(resume(&archive), end));

    /* Whatever was left can be gone on with. */
    add_sample(&archive, MINUTE);
    end = archive.end;
    REQUIRE(archive_seal(&archive) == 0 && same_end(resume(&archive), end));
}

TARGET(recorder)
{
    struct directory spool;
    struct record_config config = {.dir_mode = 0755, .file_mode = 0644};
    REQUIRE(directory_open(&spool, scratch_folder(), &config) == 0);
    struct text checkpoint = input_part(&input);
    if (checkpoint.length > 0)
        check_checkpoint(&spool, &checkpoint);
    if (input.length > 0)
        check_archive(&spool, input);
    text_free(&checkpoint);
    directory_close(&spool);
}
