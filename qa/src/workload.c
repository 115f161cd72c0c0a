/* A load of known size for tests: carries out its arguments in order. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MIB = 1024 * 1024,
    MILLION = 1000 * 1000,
    MS_PER_S = 1000,
    NS_PER_MS = MILLION,
    DIRECT_IO_ALIGNMENT = 4096,
    ROUNDS_PER_CLOCK_READ = 50 * 1000,
    MAX_ALLOCATIONS = 64,
    EXIT_USAGE = 2,
};

struct operands {
    const char *path;
    uint64_t number;
};

struct action {
    const char *name;
    bool takes_path;
    const char *number_name;
    void (*run)(const struct operands *operands);
};

static struct {
    void *start;
    size_t bytes;
} allocations[MAX_ALLOCATIONS];
static size_t allocation_count;

static _Alignas(DIRECT_IO_ALIGNMENT) char io_block[MIB];

/* The process's clock includes time from before it joined its cgroup. */
static uint64_t start_cpu_ns;

static _Noreturn void die(const char *what)
{
    (void)fprintf(stderr, "workload: %s: %s\n", what, strerror(errno));
    exit(EXIT_FAILURE);
}

static uint64_t cpu_ns(void)
{
    struct timespec now;

    if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now) != 0)
        die("clock_gettime");
    return (uint64_t)now.tv_sec * MS_PER_S * NS_PER_MS + (uint64_t)now.tv_nsec;
}

static void compute(uint64_t rounds)
{
    static volatile uint64_t kept;
    uint64_t value = kept;

    for (uint64_t i = 0; i < rounds; i++)
        value = value * value + i;
    kept = value;
}

static void run_pin(const struct operands *operands)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(operands->number, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0)
        die("pin");
}

static void run_burn(const struct operands *operands)
{
    uint64_t end_ns = cpu_ns() + operands->number * NS_PER_MS;

    while (cpu_ns() < end_ns)
        compute(ROUNDS_PER_CLOCK_READ);
}

static void run_spin(const struct operands *operands)
{
    compute(operands->number * MILLION);
}

static void remember(void *start, size_t bytes)
{
    if (allocation_count == MAX_ALLOCATIONS) {
        errno = E2BIG;
        die("alloc");
    }
    allocations[allocation_count].start = start;
    allocations[allocation_count++].bytes = bytes;
}

static void allocate(size_t bytes, int advice)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);

    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        die("alloc");
    (void)madvise(start, bytes, advice); /* a kernel may have no huge pages */
    for (size_t offset = 0; offset < bytes; offset += page_bytes)
        start[offset] = 1;
    remember(start, bytes);
}

static void run_alloc(const struct operands *operands)
{
    allocate(operands->number * MIB, MADV_NORMAL);
}

static void run_alloc_huge(const struct operands *operands)
{
    allocate(operands->number * MIB, MADV_HUGEPAGE);
}

/* Reads each page of all that is allocated or mapped, so many times. */
static void run_scan(const struct operands *operands)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);

    for (uint64_t pass = 0; pass < operands->number; pass++) {
        for (size_t i = 0; i < allocation_count; i++) {
            const volatile char *start = allocations[i].start;
            for (size_t offset = 0; offset < allocations[i].bytes; offset += page_bytes)
                (void)start[offset];
        }
    }
}

static void run_free(const struct operands *operands)
{
    (void)operands;
    while (allocation_count > 0) {
        allocation_count--;
        if (munmap(allocations[allocation_count].start, allocations[allocation_count].bytes) != 0)
            die("free");
    }
}

static void require_whole_block(ssize_t bytes, const char *path, int errno_if_short)
{
    if (bytes == MIB)
        return;
    if (bytes >= 0)
        errno = errno_if_short;
    die(path);
}

static void run_write(const struct operands *operands)
{
    int fd = open(operands->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    if (fd < 0)
        die(operands->path);
    for (uint64_t i = 0; i < operands->number; i++)
        require_whole_block(write(fd, io_block, MIB), operands->path, ENOSPC);
    if (fsync(fd) != 0 || close(fd) != 0)
        die(operands->path);
}

static void run_read(const struct operands *operands)
{
    int fd = open(operands->path, O_RDONLY | O_DIRECT | O_CLOEXEC);

    if (fd < 0)
        die(operands->path);
    for (uint64_t i = 0; i < operands->number; i++)
        require_whole_block(read(fd, io_block, MIB), operands->path, ENODATA);
    close(fd);
}

static void run_map(const struct operands *operands)
{
    size_t bytes = operands->number * MIB;
    int fd = open(operands->path, O_RDONLY | O_CLOEXEC);

    void *start = mmap(NULL, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (fd < 0 || start == MAP_FAILED)
        die(operands->path);
    remember(start, bytes);
    close(fd);
}

static void run_sleep(const struct operands *operands)
{
    struct timespec left = {
        .tv_sec = (time_t)(operands->number / MS_PER_S),
        .tv_nsec = (long)(operands->number % MS_PER_S * NS_PER_MS),
    };

    while (nanosleep(&left, &left) != 0) {
        if (errno != EINTR)
            die("sleep");
    }
}

static void run_switch(const struct operands *operands)
{
    int ping[2];
    int pong[2];
    char ball = 0;

    if (pipe(ping) != 0 || pipe(pong) != 0)
        die("pipe");
    pid_t partner = fork();
    if (partner < 0)
        die("fork");
    if (partner == 0) {
        close(ping[1]);
        while (read(ping[0], &ball, 1) == 1) {
            if (write(pong[1], &ball, 1) != 1)
                _exit(EXIT_FAILURE);
        }
        _exit(EXIT_SUCCESS);
    }
    close(ping[0]);
    close(pong[1]);
    for (uint64_t i = 0; i < operands->number; i++) {
        errno = EPIPE; /* for the end of file, which sets none */
        if (write(ping[1], &ball, 1) != 1 || read(pong[0], &ball, 1) != 1)
            die("switch");
    }
    close(ping[1]);
    close(pong[0]);
    if (waitpid(partner, NULL, 0) < 0)
        die("waitpid");
}

static void run_report(const struct operands *operands)
{
    (void)operands;
    if (printf("%" PRIu64 "\n", cpu_ns() - start_cpu_ns) < 0 || fflush(stdout) != 0)
        die("report");
}

static void run_wait(const struct operands *operands)
{
    (void)operands;
    for (;;)
        pause();
}

static const struct action actions[] = {
    {"pin", false, "CPU", run_pin},
    {"burn", false, "MS", run_burn},
    {"spin", false, "MILLIONS", run_spin},
    {"alloc", false, "MIB", run_alloc},
    {"alloc-huge", false, "MIB", run_alloc_huge},
    {"scan", false, "PASSES", run_scan},
    {"free", false, NULL, run_free},
    {"write", true, "MIB", run_write},
    {"read", true, "MIB", run_read},
    {"map", true, "MIB", run_map},
    {"sleep", false, "MS", run_sleep},
    {"switch", false, "COUNT", run_switch},
    {"report", false, NULL, run_report},
    {"wait", false, NULL, run_wait},
    {NULL, false, NULL, NULL},
};

static _Noreturn void usage(const char *problem, const char *word)
{
    (void)fprintf(stderr, "workload: %s%s\nUsage: workload ACTION...\n", problem, word);
    for (const struct action *action = actions; action->name; action++) {
        (void)fprintf(stderr, "  %s%s%s%s\n", action->name, action->takes_path ? " PATH" : "",
                      action->number_name ? " " : "",
                      action->number_name ? action->number_name : "");
    }
    exit(EXIT_USAGE);
}

static const struct action *find_action(const char *name)
{
    for (const struct action *action = actions; action->name; action++) {
        if (strcmp(action->name, name) == 0)
            return action;
    }
    usage("unknown action: ", name);
}

/* 32 bits, so that no conversion of units overflows. */
static uint64_t parse_number(const char *word)
{
    char *end = NULL;
    unsigned long long number = strtoull(word, &end, 10);

    if (word[0] < '0' || word[0] > '9' || *end != '\0' || number > UINT32_MAX)
        usage("not a number of 32 bits: ", word);
    return number;
}

static const char *take_operand(char ***words, const struct action *action)
{
    if (!**words)
        usage("missing operand for ", action->name);
    return *(*words)++;
}

static void interpret(char **words, bool dry_run)
{
    while (*words) {
        const struct action *action = find_action(*words++);
        struct operands operands = {NULL, 0};

        if (action->takes_path)
            operands.path = take_operand(&words, action);
        if (action->number_name)
            operands.number = parse_number(take_operand(&words, action));
        if (!dry_run)
            action->run(&operands);
    }
}

int main(int argc, char **argv)
{
    start_cpu_ns = cpu_ns();
    if (argc < 2)
        usage("nothing to do", "");
    interpret(argv + 1, true);
    interpret(argv + 1, false);
    return EXIT_SUCCESS;
}
