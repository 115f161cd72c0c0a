#include "jobs/ledger/sweep.h"

#include "common/alloc.h"
#include "common/clock.h"
#include "jobs/ledger/compression.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/decompress.h"
#include "jobs/ledger/delivery.h"
#include "jobs/ledger/delivery_state.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/retention.h"
#include "jobs/ledger/written_ids.h"
#include "jobs/message.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SWEEP_LOCK "state/sweep.lock"
/* Its time is that of the last daily clean-up. */
#define CLEANUP_STAMP "state/chores"

/* How much of the day file is whole and safe on the disk. Only that may be delivered. */
static int64_t settled_size(struct sweep *sweep, const char *day_file)
{
    if (name_is_compressed(day_file))
        return directory_size(&sweep->spool, day_file);
    int lock = directory_lock(&sweep->spool, DAY_FILES_LOCK, DAY_FILES_LOCK_TIMEOUT_NS);
    if (!sweep_check(sweep, lock, "lock", &sweep->spool, DAY_FILES_LOCK))
        return lock;
    int fd = day_file_open(&sweep->spool, day_file);
    int64_t size = fd < 0 ? fd : day_file_finish(&sweep->spool, day_file, fd, &(struct text){0});
    close(lock);
    sweep_check(sweep, size, "write", &sweep->spool, day_file);
    return size;
}

/* Returns the size of the day file that the offsets now refer to, or an error. */
static int64_t deliver_day_file(struct sweep *sweep, const char *day_file,
                                struct delivery_offsets *offsets)
{
    if (offsets->mount != sweep->mount)
        *offsets = (struct delivery_offsets){offsets->central, sweep->mount,
                                             .compressed = offsets->compressed};
    int64_t size = directory_size(&sweep->spool, day_file);
    if (MIN(offsets->delivered, offsets->archived) == size)
        return size;
    size = settled_size(sweep, day_file);
    retention_adopt(sweep, day_file);
    compress_ended(sweep, day_file, size, offsets);
    /* In this order, so that a reader who finds a record finds its archive, even after a crash. */
    if (offsets->archived < size)
        deliver_archives(sweep, day_file, size, offsets);
    if (offsets->delivered < size)
        deliver_records(sweep, day_file, size, offsets);
    return size;
}

/* Each of these does one thing to a day file. It returns false if that is then gone. */
typedef bool (*day_file_task)(struct sweep *sweep, const char *day_file,
                              struct delivery_offsets *offsets, void *context);

static bool deliver_and_prune(struct sweep *sweep, const char *day_file,
                              struct delivery_offsets *offsets, void *context)
{
    (void)context;
    if (!central_has_unpacked(sweep, ledger_day_of_path(day_file)))
        return true;
    int64_t size = deliver_day_file(sweep, day_file, offsets);
    retention_prune(sweep, day_file, MIN(offsets->delivered, offsets->archived), offsets);
    return offsets->pruned != size || !retention_drop_day_file(sweep, day_file, size);
}

static bool prune_and_compress(struct sweep *sweep, const char *day_file,
                               struct delivery_offsets *offsets, void *context)
{
    (void)context;
    int64_t size = directory_size(&sweep->spool, day_file);
    if (sweep->config->central == NULL)
        retention_prune(sweep, day_file, size, offsets);
    /* If a crash took the record back, the recorder would need the plain files again. */
    if (offsets->compressed < size && !directory_is_written_back(&sweep->spool, day_file))
        size = settled_size(sweep, day_file);
    compress_ended(sweep, day_file, size, offsets);
    return true;
}

static bool make_room(struct sweep *sweep, const char *day_file, struct delivery_offsets *offsets,
                      void *lack)
{
    int64_t size = directory_size(&sweep->spool, day_file);
    if (!retention_lacks_room(*(struct disk_space *)lack) || offsets->pruned >= size)
        return true;
    retention_make_room(sweep, day_file, size, offsets, lack);
    return sweep->central.fd < 0 || offsets->pruned != size ||
           !central_has_unpacked(sweep, ledger_day_of_path(day_file)) ||
           !retention_drop_day_file(sweep, day_file, size);
}

static void run_task(struct sweep *sweep, const char *day_file, day_file_task task, void *context)
{
    struct delivery_offsets before =
        delivery_offsets_read(&sweep->spool, day_file, sweep->config->central);
    struct delivery_offsets offsets = before;
    if (!task(sweep, day_file, &offsets, context) || memcmp(&before, &offsets, sizeof offsets) == 0)
        return;
    int status = delivery_offsets_write(&sweep->spool, day_file, &offsets);
    /* Without the receipt the work is only done again, and this sweep may yet make room. */
    sweep_check(sweep, status != -ENOSPC ? status : 0, "write the receipt of", &sweep->spool,
                day_file);
}

/* Oldest first. A day that has an index has gained no record since an earlier sweep saw it. */
static void run_on_day_files(struct sweep *sweep, bool skips_indexed, day_file_task task,
                             void *context)
{
    int32_t *days = NULL;
    int count = ledger_days(sweep->spool.root, &days);
    sweep_check(sweep, count, "read", &sweep->spool, "");
    for (int day = 0; day < count; day++) {
        struct name_list day_files = {0};
        if (!skips_indexed || !day_index_exists(sweep->spool.root, days[day]))
            sweep_check(sweep, day_file_list_day(&sweep->spool, days[day], &day_files), "read",
                        &sweep->spool, "");
        for (size_t i = 0; i < day_files.count; i++)
            run_task(sweep, day_files.names[i], task, context);
        name_list_free(&day_files);
    }
    free(days);
}

/* Compression comes first, since it may make all the room that is needed. */
static void tidy_spool(struct sweep *sweep, bool is_thorough)
{
    const struct record_config *config = sweep->config;
    bool skips_indexed = !is_thorough && config->central == NULL &&
                         config->keep_archives_ns == KEEP_FOR_EVER &&
                         !directory_is_low(&sweep->spool);
    run_on_day_files(sweep, skips_indexed, prune_and_compress, NULL);
    compress_running(sweep);
    struct disk_space lack = directory_shortfall(&sweep->spool);
    if (retention_lacks_room(lack))
        run_on_day_files(sweep, false, make_room, &lack);
}

static bool cleanup_is_due(const struct sweep *sweep)
{
    struct stat last;
    if (fstatat(sweep->spool.fd, CLEANUP_STAMP, &last, 0) == 0 &&
        llabs(sweep->now_ns - last.st_mtime * SECOND) < HOUR)
        return false;
    int fd = directory_create(&sweep->spool, CLEANUP_STAMP, O_WRONLY);
    if (fd >= 0) {
        futimens(fd, NULL);
        close(fd);
    }
    return true;
}

static void clean_up(struct sweep *sweep, const struct directory *ledger)
{
    written_ids_expire(&sweep->spool);
    /* By then the other nodes have delivered the day's last records. */
    int32_t open_day = ledger_day_of(sweep->now_ns - MIN(sweep->config->sweep_ns, DAY) - HOUR);
    int32_t *days = NULL;
    /* Without an index a search is only slower, so failures here are passed over. */
    for (int i = ledger_days(ledger->root, &days) - 1; i >= 0; i--) {
        if (days[i] < open_day)
            day_index_make(ledger, days[i]);
        sweep_progress(sweep);
    }
    free(days);
}

/* Said at once, since the server may yet hang. */
static void note_removals(struct sweep *sweep)
{
    if (sweep->removals.count == 0)
        return;
    struct text words = {0};
    removals_describe(&words, &sweep->removals, sweep->spool.root);
    message_print("%s", words.data);
    text_free(&words);
    struct delivery_status delivery = delivery_status_read(&sweep->spool);
    struct removals *all = &delivery.removals;
    if (sweep->now_ns - all->last_ns > REMOVALS_REMEMBERED_NS)
        *all = (struct removals){0};
    *all = (struct removals){sweep->now_ns, all->count + sweep->removals.count,
                             all->only_copies + sweep->removals.only_copies};
    delivery_status_write(&sweep->spool, &delivery);
}

/* If either tree is private, both are. Nothing is delivered to one that stays open. */
static void share_privacy(struct sweep *sweep)
{
    bool has_central = sweep->central.fd >= 0;
    if (!directory_is_private(&sweep->spool) &&
        !(has_central && directory_is_private(&sweep->central)))
        return;
    sweep_check(sweep, directory_make_private(&sweep->spool), "keep other users out of",
                &sweep->spool, "");
    if (has_central && !sweep_check(sweep, directory_make_private(&sweep->central),
                                    "keep other users out of", &sweep->central, ""))
        directory_close(&sweep->central);
}

static void sweep_spool(struct sweep *sweep)
{
    bool has_central = sweep->config->central != NULL;
    if (has_central)
        central_open(sweep);
    share_privacy(sweep);
    if (sweep->central.fd >= 0) {
        /* First, since it may make the room that delivery needs. */
        retention_expire_central(sweep);
        run_on_day_files(sweep, false, deliver_and_prune, NULL);
    }
    const struct directory *ledger = has_central ? &sweep->central : &sweep->spool;
    bool is_due = ledger->fd >= 0 && cleanup_is_due(sweep);
    tidy_spool(sweep, is_due);
    note_removals(sweep);
    /* A full disk may have had no room for the receipts. */
    if (sweep->central.fd >= 0 && sweep->removals.count > 0)
        run_on_day_files(sweep, false, deliver_and_prune, NULL);
    if (is_due)
        clean_up(sweep, ledger);
    directory_close(&sweep->central);
}

static bool conclude(const struct directory *spool, const char *error)
{
    struct delivery_status delivery = delivery_status_read(spool);
    delivery.ended_ns = clock_wall();
    snprintf(delivery.error, sizeof delivery.error, "%s", error != NULL ? error : "");
    if (error == NULL)
        delivery.succeeded_ns = delivery.ended_ns;
    else
        message_print("%s", error);
    delivery_status_write(spool, &delivery);
    return error == NULL;
}

static bool work(struct sweep *sweep)
{
    int lock = directory_lock(&sweep->spool, SWEEP_LOCK, sweep_timeout_ns(sweep->config));
    if (lock == -EWOULDBLOCK) {
        message_print("an earlier sweep of %s is still under way", sweep->spool.root);
        return false;
    }
    if (sweep_check(sweep, lock, "lock", &sweep->spool, SWEEP_LOCK)) {
        struct delivery_status delivery = delivery_status_read(&sweep->spool);
        delivery.began_ns = sweep->now_ns = clock_wall();
        delivery_status_write(&sweep->spool, &delivery);
        sweep_spool(sweep);
    }
    return conclude(&sweep->spool, sweep->error);
}

/* The spool's disk must not fill while the server hangs. */
static bool work_without_server(struct sweep *sweep)
{
    if (directory_lock(&sweep->spool, SWEEP_LOCK, 0) < 0)
        return false;
    sweep->now_ns = clock_wall();
    tidy_spool(sweep, false);
    note_removals(sweep);
    return true;
}

static void become_worker(struct sweep *sweep, pid_t parent, bool (*task)(struct sweep *sweep))
{
    static const int fatal[] = {SIGALRM, SIGTERM, SIGINT};
    sigset_t none;
    sigemptyset(&none);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        signal(fatal[i], SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    bool succeeded = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && task(sweep);
    _exit(succeeded ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Returns its status as waitpid gives it, or a negative errno value. */
static int run_worker(struct sweep *sweep, bool (*task)(struct sweep *sweep))
{
    pid_t parent = getpid();
    pid_t worker = fork();
    if (worker == 0)
        become_worker(sweep, parent, task);
    int status = worker < 0 ? -errno : 0;
    while (worker > 0 && waitpid(worker, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

static char *explain_death(const struct record_config *config, int signal_number)
{
    if (signal_number != SIGALRM)
        return alloc_format("the sweep was cut short: %s", strsignal(signal_number));
    return alloc_format("%s did not answer for %d seconds",
                        config->central != NULL ? config->central : config->spool,
                        (int)(sweep_timeout_ns(config) / SECOND));
}

bool sweep_run(const struct record_config *config)
{
    struct sweep sweep = {config, .central.fd = -1};
    int status = directory_open(&sweep.spool, config->spool, config);
    if (status < 0) {
        message_print("cannot open the spool %s: %s", config->spool, strerror(-status));
        return false;
    }
    status = run_worker(&sweep, work);
    char *error = status < 0 ? alloc_format("cannot start a sweep: %s", strerror(-status)) : NULL;
    int signal_number = status > 0 && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (signal_number != 0)
        error = explain_death(config, signal_number);
    bool succeeded = error != NULL ? conclude(&sweep.spool, error) : status == 0;
    if (signal_number == SIGALRM && config->central != NULL)
        run_worker(&sweep, work_without_server);
    free(error);
    directory_close(&sweep.spool);
    return succeeded;
}
