/*
 * Usage: compare ROUNDS PER_SECOND CONTENDER...
 *
 * Gives the contenders (see contender.h) a turn each in every round, and stirs the crowd before
 * each run. A turn is one run, or a second of evenly paced runs if PER_SECOND is not 0. Prints a
 * line for each contender: the median elapsed and CPU time of a turn, in milliseconds.
 */
#include "contender.h"
#include "crowd.h"

/* The first runs open files and fill caches. */
enum { WARM_UP_RUNS = 2, MAX_CONTENDERS = 8, MAX_ROUNDS = 1000 };

struct cost {
    int64_t elapsed_ns;
    int64_t cpu_ns;
};

static struct cost run_once(struct crowd *crowd, struct contender *contender)
{
    crowd_stir(crowd);
    int64_t cpu_before_ns = clock_read(contender->cpu_clock);
    int64_t start_ns = clock_monotonic();
    contender_run(contender);
    struct cost cost = {.elapsed_ns = clock_monotonic() - start_ns};
    cost.cpu_ns = clock_read(contender->cpu_clock) - cpu_before_ns;
    contender_verify(contender, crowd->sleepers);
    return cost;
}

static void sleep_until(int64_t due_ns)
{
    struct timespec due = {.tv_sec = due_ns / SECOND, .tv_nsec = due_ns % SECOND};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

static struct cost run_for_a_second(struct crowd *crowd, struct contender *contender, int64_t runs)
{
    int64_t cpu_before_ns = clock_read(contender->cpu_clock);
    int64_t start_ns = clock_monotonic();
    int64_t cpu_ns = 0;
    for (int64_t run = 1; run <= runs; run++) {
        cpu_ns += run_once(crowd, contender).cpu_ns;
        sleep_until(start_ns + run * SECOND / runs);
    }
    /* An agent also pays for what it does between fetches; the bare reads do not pay for ours. */
    if (!contender->bare)
        cpu_ns = clock_read(contender->cpu_clock) - cpu_before_ns;
    return (struct cost){clock_monotonic() - start_ns, cpu_ns};
}

int main(int argc, char **argv)
{
    static struct contender contenders[MAX_CONTENDERS];
    static int64_t elapsed_ns[MAX_CONTENDERS][MAX_ROUNDS];
    static int64_t cpu_ns[MAX_CONTENDERS][MAX_ROUNDS];
    if (argc < 4 || argc - 3 > MAX_CONTENDERS)
        errx(EXIT_FAILURE, "usage: compare ROUNDS PER_SECOND CONTENDER...");
    size_t rounds = parse_count(argv[1]);
    int64_t per_second = (int64_t)parse_count(argv[2]);
    size_t count = (size_t)argc - 3;
    if (rounds == 0 || rounds > MAX_ROUNDS)
        errx(EXIT_FAILURE, "ROUNDS must be from 1 to %d", MAX_ROUNDS);

    struct crowd *crowd = crowd_open();
    for (size_t i = 0; i < count; i++) {
        contender_init(&contenders[i], argv[3 + i]);
        for (size_t run = 0; run < WARM_UP_RUNS; run++)
            run_once(crowd, &contenders[i]);
    }
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < count; turn++) {
            /* Each inherits the CPU's caches from the one before, so the order keeps changing. */
            size_t i = round % 2 == 0 ? turn : (count - turn) % count;
            struct cost cost = per_second == 0
                                   ? run_once(crowd, &contenders[i])
                                   : run_for_a_second(crowd, &contenders[i], per_second);
            elapsed_ns[i][round] = cost.elapsed_ns;
            cpu_ns[i][round] = cost.cpu_ns;
        }
    }
    for (size_t i = 0; i < count; i++)
        printf("%.4f %.4f\n", median_ms(elapsed_ns[i], rounds), median_ms(cpu_ns[i], rounds));
    return EXIT_SUCCESS;
}
