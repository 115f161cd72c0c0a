#include "jobs/ledger/sweep.h"

#include "common/alloc.h"
#include "jobs/command.h"
#include "jobs/ledger/central.h"
#include "jobs/ledger/day_index.h"
#include "jobs/ledger/delivery.h"
#include "jobs/ledger/layout.h"
#include "jobs/ledger/outcome.h"
#include "jobs/ledger/retention.h"
#include "jobs/ledger/written.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define SWEEP_LOCK "state/sweep.lock"
/* Its time is that of the last chores. */
#define CHORES "state/chores"

/* How much of the book is whole and safe on the disk. Only that may be delivered. */
static int64_t settled_size(struct round *round, const char *book)
{
    int lock = shelf_lock(&round->spool, BOOKS_LOCK, BOOKS_PATIENCE_NS);
    if (!round_check(round, lock, "lock", &round->spool, BOOKS_LOCK))
        return lock;
    int fd = book_open(&round->spool, book);
    int64_t size = fd < 0 ? fd : book_finish(&round->spool, book, fd, &(struct text){0});
    close(lock);
    round_check(round, size, "write", &round->spool, book);
    return size;
}

/* Returns the size that the receipt now speaks of, or an error. */
static int64_t deliver_book(struct round *round, const char *book, struct receipt *receipt)
{
    if (receipt->mount != round->mount)
        *receipt = (struct receipt){.central = receipt->central, .mount = round->mount};
    int64_t size = shelf_size(&round->spool, book);
    if (MIN(receipt->delivered, receipt->archived) == size)
        return size;
    size = settled_size(round, book);
    retention_adopt(round, book);
    /* In this order, so that a reader who finds a record finds its archive. */
    if (receipt->archived < size)
        deliver_archives(round, book, size, receipt);
    if (receipt->delivered < size)
        deliver_records(round, book, size, receipt);
    return size;
}

static void sweep_book(struct round *round, const char *book)
{
    struct receipt before = receipt_read(&round->spool, book, round->config->central);
    struct receipt receipt = before;
    if (round->config->central == NULL) {
        retention_prune(round, book, shelf_size(&round->spool, book), &receipt);
    } else {
        int64_t size = deliver_book(round, book, &receipt);
        retention_prune(round, book, MIN(receipt.delivered, receipt.archived), &receipt);
        if (receipt.pruned == size && retention_drop_book(round, book, size))
            return;
    }
    if (memcmp(&before, &receipt, sizeof receipt) != 0)
        round_check(round, receipt_write(&round->spool, book, &receipt), "write the receipt of",
                    &round->spool, book);
}

static bool chores_are_due(const struct round *round)
{
    struct stat last;
    if (fstatat(round->spool.fd, CHORES, &last, 0) == 0 &&
        llabs(round->now_ns - last.st_mtime * SECOND) < HOUR)
        return false;
    int fd = shelf_create(&round->spool, CHORES, O_WRONLY);
    if (fd >= 0) {
        futimens(fd, NULL);
        close(fd);
    }
    return true;
}

static void do_chores(struct round *round, const struct shelf *ledger)
{
    written_expire(&round->spool);
    /* By then the other nodes have delivered the day's last records. */
    int32_t open_day = ledger_day_of(round->now_ns - MIN(round->config->sweep_ns, DAY) - HOUR);
    int32_t *days = NULL;
    /* Without an index a search is only slower, so failures here are passed over. */
    for (int i = ledger_days(ledger->root, &days) - 1; i >= 0; i--) {
        if (days[i] < open_day)
            day_index_make(ledger, days[i]);
        round_progress(round);
    }
    free(days);
}

static void sweep(struct round *round)
{
    bool has_central = round->config->central != NULL;
    if (has_central) {
        central_open(round);
        if (round->central.fd < 0)
            return;
        /* First, since it may make the room that delivery needs. */
        retention_expire_central(round);
    }
    struct name_list books = {0};
    if (has_central || round->config->keep_archives_ns != KEEP_FOR_EVER)
        round_check(round, book_list(&round->spool, &books), "read", &round->spool, "");
    for (size_t i = 0; i < books.count; i++)
        sweep_book(round, books.names[i]);
    shelf_free_list(&books);
    if (chores_are_due(round))
        do_chores(round, has_central ? &round->central : &round->spool);
    shelf_close(&round->central);
}

static bool conclude(const struct shelf *spool, const char *fault)
{
    struct outcome outcome = outcome_read(spool);
    outcome.ended_ns = clock_wall();
    snprintf(outcome.fault, sizeof outcome.fault, "%s", fault != NULL ? fault : "");
    if (fault == NULL)
        outcome.succeeded_ns = outcome.ended_ns;
    else
        command_message("%s", fault);
    outcome_write(spool, &outcome);
    return fault == NULL;
}

static bool work(struct round *round)
{
    int lock = shelf_lock(&round->spool, SWEEP_LOCK, round_patience_ns(round->config));
    if (lock == -EWOULDBLOCK) {
        command_message("an earlier sweep of %s is still under way", round->spool.root);
        return false;
    }
    if (round_check(round, lock, "lock", &round->spool, SWEEP_LOCK)) {
        struct outcome outcome = outcome_read(&round->spool);
        outcome.began_ns = round->now_ns = clock_wall();
        outcome_write(&round->spool, &outcome);
        sweep(round);
    }
    return conclude(&round->spool, round->fault);
}

static void become_worker(struct round *round, pid_t parent)
{
    static const int fatal[] = {SIGALRM, SIGTERM, SIGINT};
    sigset_t none;
    sigemptyset(&none);
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        signal(fatal[i], SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    bool succeeded = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && work(round);
    _exit(succeeded ? EXIT_SUCCESS : EXIT_FAILURE);
}

static char *explain_death(const struct record_config *config, int signal_number)
{
    if (signal_number != SIGALRM)
        return alloc_format("the sweep was cut short: %s", strsignal(signal_number));
    return alloc_format("%s did not answer for %d seconds",
                        config->central != NULL ? config->central : config->spool,
                        (int)(round_patience_ns(config) / SECOND));
}

bool sweep_run(const struct record_config *config)
{
    struct round round = {config, .central.fd = -1};
    int status = shelf_open(&round.spool, config->spool, config);
    if (status < 0) {
        command_message("cannot open the spool %s: %s", config->spool, strerror(-status));
        return false;
    }
    pid_t parent = getpid();
    pid_t worker = fork();
    if (worker == 0)
        become_worker(&round, parent);
    char *fault = worker < 0 ? alloc_format("cannot start a sweep: %s", strerror(errno)) : NULL;
    while (worker > 0 && waitpid(worker, &status, 0) < 0 && errno == EINTR) {
    }
    if (WIFSIGNALED(status))
        fault = explain_death(config, WTERMSIG(status));
    bool succeeded = fault != NULL ? conclude(&round.spool, fault) : status == 0;
    free(fault);
    shelf_close(&round.spool);
    return succeeded;
}
