#include "agent/tracker/slurm_conf.h"

#include "common/alloc.h"
#include "common/file.h"
#include "common/hostlist.h"
#include "common/privacy.h"
#include "common/scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum { MAX_FILE_BYTES = 16 << 20, MAX_INCLUDE_DEPTH = 8 };

#define BLANKS " \t\r"

/* Each string is null until a line sets it, and the last such line counts. */
struct parser {
    const char *root;
    const char *host;
    char *folder; /* of slurm.conf, from which a relative Include starts */
    void (*take_line)(struct parser *parser, const char *line);
    char *cluster;
    char *private_data;
    char *auto_detect;
    char *own_auto_detect; /* from a line that names this host */
    bool lists_gpu_files;
};

/* Replaces `value` if the line has KEY=VALUE. Keys ignore case, and a value may be quoted. */
static void find_value(const char *line, const char *key, char **value)
{
    for (const char *at = line; (at = strcasestr(at, key)) != NULL; at++) {
        const char *rest = at + strlen(key);
        scan_spaces(&rest);
        if ((at > line && !isspace((uint8_t)at[-1])) || !scan_literal(&rest, "="))
            continue;
        scan_spaces(&rest);
        size_t length = scan_literal(&rest, "\"") ? strcspn(rest, "\"") : strcspn(rest, BLANKS);
        free(*value);
        *value = alloc_checked(strndup(rest, length));
    }
}

static void take_slurm_line(struct parser *parser, const char *line)
{
    find_value(line, "ClusterName", &parser->cluster);
    find_value(line, "PrivateData", &parser->private_data);
}

static void take_gres_line(struct parser *parser, const char *line)
{
    char *nodes = NULL;
    find_value(line, "NodeName", &nodes);
    if (nodes == NULL || hostlist_position(nodes, parser->host, &(size_t){0})) {
        find_value(line, "AutoDetect",
                   nodes != NULL ? &parser->own_auto_detect : &parser->auto_detect);
        parser->lists_gpu_files |= strstr(line, "/dev/nvidia") != NULL;
    }
    free(nodes);
}

/* Takes the comments out, and joins the lines that end with a backslash. */
static void next_line(const char **cursor, struct text *line)
{
    text_truncate(line, 0);
    for (bool goes_on = true; goes_on && **cursor != '\0'; *cursor = scan_next_line(*cursor)) {
        size_t length = strcspn(*cursor, "#\n");
        while (length > 0 && isspace((uint8_t)(*cursor)[length - 1]))
            length--;
        goes_on = length > 0 && (*cursor)[length - 1] == '\\';
        text_append_bytes(line, *cursor, goes_on ? length - 1 : length);
    }
}

/* The caller frees it. %c is the cluster's name in lower case. */
static char *included_path(const struct parser *parser, const char *name)
{
    struct text path = {0};
    text_append(&path, name[0] != '/' ? parser->folder : "");
    while (*name != '\0') {
        if (parser->cluster == NULL || !scan_literal(&name, "%c")) {
            text_append_bytes(&path, name++, 1);
            continue;
        }
        for (const char *letter = parser->cluster; *letter != '\0'; letter++)
            text_append_format(&path, "%c", tolower((uint8_t)*letter));
    }
    return path.data;
}

static int read_file(struct parser *parser, const char *path, size_t depth)
{
    char *location = alloc_format("%s%s", parser->root, path);
    struct text content = {0};
    struct text line = {0};
    int status = depth < MAX_INCLUDE_DEPTH ? file_read(location, MAX_FILE_BYTES, &content) : -ELOOP;
    for (const char *at = text_string(&content); status == 0 && *at != '\0';) {
        next_line(&at, &line);
        const char *words = text_string(&line);
        scan_spaces(&words);
        size_t first_length = strcspn(words, BLANKS);
        const char *rest = words + first_length + strspn(words + first_length, BLANKS);
        if (first_length != strlen("include") || strncasecmp(words, "include", first_length) != 0 ||
            *rest == '\0') {
            parser->take_line(parser, words);
            continue;
        }
        char *included = included_path(parser, rest);
        status = read_file(parser, included, depth + 1);
        free(included);
    }
    text_free(&line);
    text_free(&content);
    free(location);
    return status;
}

/* A GPU's number is its place in slurmd's list, which only AutoDetect=nvml sorts as NVML does. */
static enum gpu_ids gpu_numbering(const struct parser *parser)
{
    const char *method =
        parser->own_auto_detect != NULL ? parser->own_auto_detect : parser->auto_detect;
    if (method != NULL && strcasestr(method, "nvml") != NULL)
        return GPU_IDS_INDEX;
    bool by_file =
        parser->lists_gpu_files || (method != NULL && strcasestr(method, "nvidia") != NULL);
    return by_file ? GPU_IDS_MINOR : GPU_IDS_INDEX;
}

int slurm_conf_read(const char *root, const char *path, const char *host,
                    struct slurm_settings *settings)
{
    struct parser parser = {root, host,
                            alloc_format("%.*s", (int)(strrchr(path, '/') + 1 - path), path),
                            take_slurm_line};
    int status = read_file(&parser, path, 0);
    char *gres_path = included_path(&parser, "gres.conf");
    parser.take_line = take_gres_line;
    if (status == 0)
        read_file(&parser, gres_path, 0);
    *settings = (struct slurm_settings){parser.private_data != NULL &&
                                            private_data_hides_jobs(parser.private_data),
                                        gpu_numbering(&parser)};
    char *strings[] = {gres_path,           parser.folder,      parser.cluster,
                       parser.private_data, parser.auto_detect, parser.own_auto_detect};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        free(strings[i]);
    return status;
}
