#include "sensors/books.h"

#include "sensors/meter.h"

#include <stdio.h>

#define NO_SOURCE POWER_SOURCE_COUNT

static void show_node(struct books *books)
{
    struct node_power *node = &books->readings.node;
    enum power_source source = books->node_source;
    if (source == NO_SOURCE) {
        node->sampled_ns = node->power_uw = node->energy_uj = NO_READING;
        return;
    }
    node->source = power_source_names[source];
    enum source_state nvml = books->readings.sources[POWER_NVML].state;
    bool reads_gpus = nvml != SOURCE_OFF && nvml != SOURCE_ABSENT;
    node->includes_gpus = source != POWER_RAPL && books->config->includes_gpus;
    node->whole_node = node->includes_gpus || (source != POWER_RAPL && reads_gpus);
    node->sampled_ns = books->sources[source].sampled_ns;
    node->power_uw =
        books->sources[source].total.known ? books->sources[source].total.power_uw : NO_READING;
    node->energy_uj = books->node_energy_uj;
}

void books_open(struct books *books, const struct power_config *config, const struct orders *orders,
                int64_t now_ns)
{
    *books = (struct books){
        .config = config, .orders = orders, .opened_ns = now_ns, .node_source = NO_SOURCE};
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++)
        books->readings.sources[i].state = config->enabled[i] ? SOURCE_STARTING : SOURCE_OFF;
    if (config->sdr_total != NULL)
        power_name_sdr_total(&books->power, config->sdr_total);
    show_node(books);
}

void books_free(struct books *books)
{
    power_free(&books->power, &books->readings);
    gpus_free(&books->gpus, &books->readings);
}

/* At the start a better source is waited for, since a BMC answers later than RAPL does. */
static enum power_source best_source(const struct books *books, int64_t now_ns)
{
    const struct power_config *config = books->config;
    for (enum power_source source = 0; source <= POWER_RAPL; source++) {
        if ((config->source != POWER_AUTO && config->source != source) ||
            (source == POWER_SDR && config->sdr_total == NULL))
            continue;
        if (books->sources[source].total.known)
            return source;
        if (books->readings.sources[source].state == SOURCE_STARTING &&
            now_ns < books->opened_ns + config->timeout_ns)
            break;
    }
    return NO_SOURCE;
}

/* An interval counts only if it begins after the last that did, whichever source that came from. */
static void count_for_node(struct books *books, const struct message *sample, int64_t elapsed_ns)
{
    int64_t energy_uj = books->sources[sample->source].total.energy_uj;
    if (sample->source != books->node_source ||
        sample->source != best_source(books, sample->sampled_ns) || energy_uj < 0 ||
        sample->sampled_ns - elapsed_ns < books->node_counted_until_ns)
        return;
    meter_add(&books->node_energy_uj, energy_uj);
    books->readings.node.measured_ns += elapsed_ns;
    books->node_counted_until_ns = sample->sampled_ns;
    books->node_grew = true;
}

static void take_sample(struct books *books, const struct message *sample)
{
    struct source_book *book = &books->sources[sample->source];
    struct source_status *status = &books->readings.sources[sample->source];
    int64_t elapsed_ns = sample->sampled_ns - book->sampled_ns;
    if (elapsed_ns <= 0)
        return;
    if (status->state != SOURCE_WORKING || sample->run != book->run ||
        elapsed_ns > orders_patience_ns(books->orders, sample->source))
        elapsed_ns = 0;
    *status = (struct source_status){.state = SOURCE_WORKING, .failures = status->failures};
    book->run = sample->run;
    book->sampled_ns = sample->sampled_ns;
    if (sample->source == POWER_NVML) {
        gpus_take(&books->gpus, &books->readings, sample, elapsed_ns);
    } else {
        book->total = power_take(&books->power, &books->readings, sample, elapsed_ns);
        count_for_node(books, sample, elapsed_ns);
    }
}

void books_fail(struct books *books, enum power_source source, const char *problem)
{
    struct source_status *status = &books->readings.sources[source];
    status->failures += status->state != SOURCE_FAILING ? 1 : 0;
    status->state = SOURCE_FAILING;
    snprintf(status->problem, sizeof status->problem, "%s", problem);
    books->sources[source].total.known = false;
    if (source == POWER_NVML)
        gpus_blank(&books->gpus, &books->readings);
    else
        power_blank(&books->power, &books->readings, source);
}

void books_take(struct books *books, const struct message *message)
{
    struct source_status *status = &books->readings.sources[message->source];
    if (message->kind == MESSAGE_SAMPLE)
        take_sample(books, message);
    else if (message->kind == MESSAGE_FAILED)
        books_fail(books, message->source, message->problem);
    else if (status->state != SOURCE_WORKING)
        *status = (struct source_status){.state = SOURCE_ABSENT, .failures = status->failures};
}

static int64_t expiry_ns(const struct books *books, enum power_source source)
{
    if (books->readings.sources[source].state != SOURCE_WORKING)
        return INT64_MAX;
    return books->sources[source].sampled_ns + orders_patience_ns(books->orders, source);
}

bool books_settle(struct books *books, int64_t now_ns)
{
    bool changed = false;
    for (enum power_source source = 0; source < POWER_SOURCE_COUNT; source++) {
        if (expiry_ns(books, source) > now_ns)
            continue;
        char problem[SENSOR_PROBLEM_SIZE];
        snprintf(problem, sizeof problem, "%s does not answer", power_source_names[source]);
        books_fail(books, source, problem);
        changed = true;
    }
    /* The caller must see the old source's last energy as the old source's. */
    enum power_source best = best_source(books, now_ns);
    if (best != books->node_source && !books->node_grew) {
        books->node_source = best;
        changed = true;
    }
    books->node_grew = false;
    show_node(books);
    return changed;
}

int64_t books_next_due(const struct books *books)
{
    if (books->node_source != NO_SOURCE && !books->sources[books->node_source].total.known)
        return 0;
    int64_t due_ns = INT64_MAX;
    for (enum power_source source = 0; source < POWER_SOURCE_COUNT; source++) {
        if (expiry_ns(books, source) < due_ns)
            due_ns = expiry_ns(books, source);
    }
    return due_ns;
}
