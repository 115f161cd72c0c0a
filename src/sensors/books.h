/* Turns the helper's messages into readings, and chooses the node's source. Does no I/O. */
#ifndef SENSORS_BOOKS_H
#define SENSORS_BOOKS_H

#include "sensors/gpus.h"
#include "sensors/orders.h"
#include "sensors/power.h"

struct source_book {
    int64_t run;
    int64_t sampled_ns;
    struct source_total total;
};

struct books {
    const struct power_config *config;
    const struct orders *orders;
    struct readings readings;
    struct power_accounts power;
    struct gpu_accounts gpus;
    struct source_book sources[POWER_SOURCE_COUNT];
    int64_t opened_ns;

    enum power_source node_source; /* POWER_SOURCE_COUNT for none */
    int64_t node_energy_uj;
    int64_t node_counted_until_ns;
    bool node_grew; /* since the last books_settle */
};

void books_open(struct books *books, const struct power_config *config, const struct orders *orders,
                int64_t now_ns);
void books_free(struct books *books);

void books_take(struct books *books, const struct message *message);
void books_fail(struct books *books, enum power_source source, const char *problem);

/* Ends a batch of messages: gives up on late sources, and updates the node. True if that did any.
 */
bool books_settle(struct books *books, int64_t now_ns);
/* When books_settle next has work, if no message comes. INT64_MAX for never. */
int64_t books_next_due(const struct books *books);

#endif
