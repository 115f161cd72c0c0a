#include "jobs/doctor/node_role.h"

#include "common/alloc.h"
#include "common/file.h"
#include "jobs/scheduler/client.h"
#include "jobs/scheduler/subprocess.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PBS_CONF_BYTES = 1 << 16 };

static bool slurmd_runs(void)
{
    glob_t commands = file_find("", "/proc/[0-9]*/comm");
    struct text command = {0};
    bool runs = false;
    for (size_t i = 0; i < commands.gl_pathc && !runs; i++)
        runs = file_read(commands.gl_pathv[i], 16, &command) == 0 &&
               strcmp(text_string(&command), "slurmd\n") == 0;
    text_free(&command);
    globfree(&commands);
    return runs;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is that of every such reader.
static size_t note_name(char *output, size_t length, void *has_name)
{
    *(bool *)has_name |= length > 0 && output[0] != '\n';
    return length;
}

/* scontrol takes this host's node names from slurm.conf. A dynamic node is in none. */
static bool is_slurm_login_node(void)
{
    static const char *const none[] = {NULL};
    char *words[] = {"scontrol", "show", "aliases"};
    bool has_name = false;
    struct text messages = {0};
    int status =
        subprocess_run(&(struct subprocess){&(struct name_list){words, COUNT_OF(words)}, none, none,
                                            SCHEDULER_PROMPT_TIMEOUT_NS, note_name, &has_name},
                       &messages);
    text_free(&messages);
    return status == 0 && !has_name && !slurmd_runs();
}

static bool is_pbs_login_node(void)
{
    const char *path = getenv("PBS_CONF_FILE");
    struct text settings = {0};
    file_read(path != NULL ? path : "/etc/pbs.conf", MAX_PBS_CONF_BYTES, &settings);
    bool is = text_list_has(text_string(&settings), "PBS_START_MOM=0");
    text_free(&settings);
    return is;
}

const char *node_role_login_scheduler(void)
{
    if (is_slurm_login_node())
        return "Slurm";
    return is_pbs_login_node() ? "PBS" : NULL;
}
