/* Random histories, in which no counter may fall, and what is counted is what was used. */
#include "agent/procfs/fs_io.h"
#include "agent/tracker/figures.h"
#include "support.h"

#include <stdlib.h>

enum { SEEDS = 20, EVENTS = 300, CPUS = 4, DEVICES = 3, PROCESSES = 6 };
enum { USAGE, FIRST_CPU, FIRST_DEVICE = FIRST_CPU + CPUS, COUNTERS = FIRST_DEVICE + DEVICES };

static struct sample sample_of(const uint64_t counters[COUNTERS])
{
    struct sample sample = {.found = FIELDS(CPU_USAGE) | FIELDS(PERCPU) | FIELDS_IO};
    sample.values[FIELD_CPU_USAGE] = counters[USAGE];
    for (uint32_t cpu = 0; cpu < CPUS; cpu++)
        cpu_times_add(&sample.percpu, cpu, counters[FIRST_CPU + cpu]);
    for (uint32_t device = 0; device < DEVICES; device++) {
        if (counters[FIRST_DEVICE + device] > 0)
            io_table_row(&sample.io, device)->counters[IO_READ_BYTES] =
                counters[FIRST_DEVICE + device];
    }
    return sample;
}

static uint64_t counter_of(struct figures *figures, uint32_t counter)
{
    if (counter == USAGE)
        return figures->values[FIELD_CPU_USAGE];
    if (counter < FIRST_DEVICE)
        return cpu_times_get(&figures->percpu, counter - FIRST_CPU);
    return io_table_row(&figures->io, counter - FIRST_DEVICE)->counters[IO_READ_BYTES];
}

START_TEST(through_bad_reads_and_new_directories)
{
    enum { REPLACED, TOO_LOW, INTERRUPTED, FAULTY, KINDS = 8 };
    uint64_t seed = (uint64_t)_i;
    struct figures figures = {0};
    uint64_t kernel[COUNTERS] = {0};
    uint64_t used[COUNTERS] = {0};
    uint64_t current[COUNTERS] = {0};
    for (int event = 0; event < EVENTS; event++) {
        uint64_t kind = random_below(&seed, KINDS);
        uint64_t read[COUNTERS];
        for (size_t i = 0; i < COUNTERS; i++) {
            uint64_t more = random_below(&seed, 2) * random_below(&seed, GIB);
            used[i] += more;
            kernel[i] += more;
            read[i] = kind == TOO_LOW ? random_below(&seed, kernel[i] + 1) : kernel[i];
        }
        struct sample sample = sample_of(read);
        if (kind == INTERRUPTED || kind == FAULTY) {
            *(kind == FAULTY ? &sample.failed : &sample.interrupted) = sample.found;
            sample.found = 0;
        }
        figures_merge(&figures, FIELDS_ALL, &sample);
        sample_free(&sample);

        for (uint32_t i = 0; i < COUNTERS; i++) {
            uint64_t value = counter_of(&figures, i);
            bool is_good_read = kind == REPLACED || kind > FAULTY;
            if (value < current[i] || value > used[i] || (is_good_read && value != used[i]))
                ck_abort_msg("counter %u at event %d", i, event);
            current[i] = value;
            kernel[i] = kind == REPLACED ? 0 : kernel[i];
        }
        if (kind == REPLACED)
            figures_carry(&figures, FIELDS_ALL);
    }
    figures_free(&figures);
}
END_TEST

/* Its parent waits for it, and init takes its children. */
static void end_process(struct fs_io_row *processes, struct fs_io_row *ending)
{
    for (struct fs_io_row *row = processes; row < processes + PROCESSES; row++) {
        if (row->pid != 0 && row->pid == ending->parent)
            row->io.bytes[BYTES_READ] += ending->io.bytes[BYTES_READ];
        if (row->parent == ending->pid)
            row->parent = 1;
    }
    ending->pid = 0;
}

START_TEST(through_processes_that_come_and_go)
{
    uint64_t seed = (uint64_t)_i;
    struct fs_io fs_io = {0};
    struct fs_io_row processes[PROCESSES] = {0};
    uint64_t read_bytes = 0;
    for (uint64_t event = 0; event < EVENTS; event++) {
        size_t slot = random_below(&seed, PROCESSES);
        uint32_t parent = processes[random_below(&seed, PROCESSES)].pid;
        if (processes[slot].pid == 0)
            processes[slot] = (struct fs_io_row){10 + (uint32_t)slot, parent, event};
        else if (random_below(&seed, 2) == 0)
            end_process(processes, &processes[slot]);

        struct fs_io_rows rows = {alloc_zeroed(PROCESSES, sizeof *rows.items)};
        for (struct fs_io_row *row = processes; row < processes + PROCESSES; row++) {
            if (row->pid == 0)
                continue;
            uint64_t more = random_below(&seed, 1000);
            row->io.bytes[BYTES_READ] += more;
            read_bytes += more;
            rows.items[rows.count++] = *row;
        }
        fs_io_advance(&fs_io, &rows);
        ck_assert_uint_eq(fs_io_total(&fs_io).bytes[BYTES_READ], read_bytes);
    }
    fs_io_free(&fs_io);
}
END_TEST

SUITE(never_falls)
{
    tcase_add_loop_test(tests, through_bad_reads_and_new_directories, 0, SEEDS);
    tcase_add_loop_test(tests, through_processes_that_come_and_go, 0, SEEDS);
}
