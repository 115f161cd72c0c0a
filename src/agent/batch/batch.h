/* What a cgroup is to a batch scheduler, from its parent's place and its own name. No I/O. */
#ifndef AGENT_BATCH_BATCH_H
#define AGENT_BATCH_BATCH_H

#include "agent/batch/details.h"
#include "common/config.h"

enum batch_role {
    ROLE_OUTSIDE,    /* no scheduler's, though one's tree may start beneath it */
    ROLE_USER_OWNED, /* under a user's control, so whatever it holds is no job */
    ROLE_TREE,       /* the scheduler's, above its jobs */
    ROLE_JOB,
    ROLE_STEP,
    ROLE_STEP_USER,   /* the user's half of a step */
    ROLE_STEP_DAEMON, /* the scheduler's half of a step */
    ROLE_TASK,
    ROLE_INSIDE, /* anything else within a job */
};

enum { BATCH_ID_SIZE = 256 };
#define BATCH_NO_UID UINT32_MAX

struct scheduler;

/* All zeros is the root of a hierarchy. */
struct batch_place {
    const struct scheduler *scheduler;
    uint32_t uid;   /* from the path, or BATCH_NO_UID */
    uint8_t role;   /* enum batch_role */
    uint8_t layout; /* the scheduler's own */
};

struct batch_id {
    char text[BATCH_ID_SIZE]; /* of a job or a step, as the scheduler spells it */
    bool is_sluid;            /* a daemon's title has the real job id */
    bool is_extern;           /* a step where root's processes are not the job's */
    bool primary;             /* the step whose environment is the job's own */
    bool is_orphan;           /* a job's directory, renamed to await clean-up */
};

struct scheduler {
    const char *name;
    const char *daemon;   /* the command of its own process within a job, or null */
    const char *launcher; /* the command that starts a step, or null */
    /* Fills in the role and the layout, and for a job or a step the id. False: not one of its. */
    bool (*classify)(const struct batch_place *parent, const char *name, struct batch_place *place,
                     struct batch_id *id);
    bool has_steps;
    int64_t freeze_delay_ns; /* from when it counts a job as suspended until it freezes it */

    /* Any of these may be null. */
    bool (*job_id_from_title)(const char *title, struct batch_id *id);
    void (*details_from_cgroup)(const char *parent_name, const char *id, struct details *details);
    void (*details_from_task)(const struct environment *environment, struct details *details);
    void (*details_from_hook)(const struct environment *environment, struct details *details);
};

extern const struct scheduler slurm_scheduler, lsf_scheduler, pbs_scheduler, torque_scheduler;

/* For the schedulers' files. The first is always true, to end a condition with. */
bool batch_set_role(struct batch_place *place, enum batch_role role, uint32_t layout);
void batch_set_id(struct batch_id *id, const char *text, size_t length);
/* "771", or an array's element, "771[12]". */
bool batch_scan_job_number(const char **cursor);
void batch_set_array_id(const char *id, struct details *details);

/* `by_root`: root owns the directory. A tree that anyone else made is a forgery. */
struct batch_place batch_classify(const struct batch_place *parent, const char *name, bool by_root,
                                  struct batch_id *id);

static inline bool batch_is_in_job(const struct batch_place *place)
{
    return place->role >= ROLE_JOB;
}

/* Only root can make such a directory, so no limit applies to it. */
static inline bool batch_is_structural(const struct batch_place *place)
{
    return place->role >= ROLE_TREE && place->role <= ROLE_STEP_DAEMON;
}

/* A site's own layouts, from patterns such as "/sge/uid_{uid}/job.{job}/task.{step}". */

struct site_layouts {
    const struct config *config;
    struct scheduler schedulers[MAX_LAYOUTS];
};

void site_layouts_init(struct site_layouts *site, const struct config *config);

/* Null if no scheduler or layout has that name. */
const struct scheduler *site_find_scheduler(const struct site_layouts *site, const char *name);

/* The name of the first layout for which the path is a job's or a step's, or null. */
const char *site_layout_of_job(const struct site_layouts *site, const char *path);

/* As batch_classify, and then the patterns for what no known scheduler claims. */
struct batch_place site_classify(const struct site_layouts *site, const struct batch_place *parent,
                                 const char *parent_path, const char *name, bool by_root,
                                 struct batch_id *id);

#endif
