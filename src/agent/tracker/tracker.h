/* Keeps the live table current. Every call belongs to one thread. */
#ifndef AGENT_TRACKER_TRACKER_H
#define AGENT_TRACKER_TRACKER_H

#include "agent/tracker/run.h"
#include "agent/watch/watch.h"

/* Returns a negative errno if the kernel refuses the few descriptors that it needs. */
int tracker_init(struct tracker *tracker, const struct config *config,
                 const struct tracker_listener *listener);

/* Finds and lists what is there. No run is dropped before it returns. */
void tracker_start(struct tracker *tracker);
/* Before a stop: closes the runs that have just ended. */
void tracker_finish(struct tracker *tracker);
void tracker_free(struct tracker *tracker);

/*
 * Call tracker_dispatch when this is readable, or at the monotonic time that the last call
 * returned.
 */
int tracker_fd(const struct tracker *tracker);
int64_t tracker_dispatch(struct tracker *tracker, bool is_readable);

/* Before a request: takes in everything that happened before it. */
void tracker_catch_up(struct tracker *tracker);

/* Within a long request: reads the steps that are ending. Frees groups, but no run. */
void tracker_handle_events(struct tracker *tracker);

/* Within a request: sleeps until something happens, at most until then, and handles it. */
void tracker_wait(struct tracker *tracker, int64_t until_ns);

/* Gives what workers were asked a moment ago the chance to arrive. No task is awaited twice. */
void tracker_wait_for_workers(struct tracker *tracker);

/* They start and end runs, and defer work. Their context is the tracker. */
extern const struct watch_callbacks tree_event_callbacks;

#endif
