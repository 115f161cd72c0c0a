#include "jobs/cli/hosts.h"

#include "common/hostlist.h"
#include "common/index.h"
#include "common/scan.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <sys/param.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MAX_HOSTS = 100000, MAX_FILE_BYTES = 16 << 20 };

static int compare_addresses(const void *left, const void *right)
{
    /* Case matters in a socket's path, but not in a name. */
    int order = strcasecmp(left, right);
    return order == 0 && strchr(left, '/') != NULL ? strcmp(left, right) : order;
}

static bool has_scheme(const char *host)
{
    return scan_literal(&host, "unix:") || scan_literal(&host, PMCD_LOCAL_HOST) ||
           scan_literal(&host, "pcp://") || scan_literal(&host, "pcps://");
}

/* The resolver would take "10.1" for 10.0.0.1, and "010" for 8. */
static bool is_loose_address(const char *host, size_t length)
{
    char *name = alloc_format("%.*s", (int)length, host);
    struct in_addr address;
    bool loose =
        name[strspn(name, "0123456789.")] == '\0' && inet_pton(AF_INET, name, &address) != 1;
    free(name);
    return loose;
}

/* A proxy or attributes may follow, which are for libpcp to judge. */
static const char *host_error(const char *host)
{
    if (has_scheme(host))
        return NULL;
    size_t length = host[0] == '[' ? strcspn(host, "]") + 1 : strspn(host, NAME_CHARACTERS);
    if (length <= strspn(host, "0123456789") || host[0] == '-')
        return "is no host name";
    if (is_loose_address(host, length))
        return "is no address of four numbers without leading zeros";
    const char *at = host + length;
    uint32_t port = 0;
    if (scan_literal(&at, ":") && (!scan_number32(&at, &port) || port == 0 || port > UINT16_MAX))
        return "has no port from 1 to 65535 after its colon";
    if (port > 0 && port < IPPORT_RESERVED)
        return "has a count of processes after its colon, as for MPICH, where pmcd's port belongs. "
               "Take the counts off with \"cut -d : -f 1\", or write such a port as "
               "pcp://HOST:PORT";
    return *at == '\0' || *at == '@' || *at == '?' ? NULL : "is no host name";
}

void hosts_add_address(struct hosts *hosts, const char *address)
{
    if (index_find(&hosts->index, address, compare_addresses) != NULL)
        return;
    struct host host = {alloc_string(address),
                        alloc_format("%.*s", (int)strcspn(address, "?"), address)};
    hosts->items = alloc_room(hosts->items, &hosts->capacity, hosts->count + 1, sizeof host);
    hosts->items[hosts->count++] = host;
    index_add(&hosts->index, host.address, compare_addresses);
}

static bool add_host(const char *address, void *context)
{
    struct hosts *hosts = context;
    int shown = (int)strcspn(address, "?");
    const char *error = host_error(address);
    if (error != NULL) {
        text_append_format(&hosts->error, "holds \"%.*s\", which %s", MIN(shown, 80), address,
                           error);
        return false;
    }
    if (hosts->count == MAX_HOSTS) {
        text_append_format(&hosts->error, "stands for more than %d hosts", MAX_HOSTS);
        return false;
    }
    hosts_add_address(hosts, address);
    return true;
}

/* White space and quotes separate hosts, as a comma does. Returns whether there was any text. */
static bool add_list(struct hosts *hosts, const char *list, size_t length)
{
    char *items = alloc_format("%.*s", (int)length, list);
    bool in_brackets = false;
    for (char *at = items; *at != '\0'; at++) {
        in_brackets = *at == '[' || (in_brackets && *at != ']');
        if (!in_brackets && strchr(" \t\r\n\"", *at) != NULL)
            *at = ',';
    }
    bool any = items[strspn(items, ",")] != '\0';
    const char *error = hostlist_walk(items, add_host, hosts);
    if (error != NULL)
        text_append(&hosts->error, error);
    free(items);
    return any;
}

/* Up to a comment, or to the slots that a host file for MPI gives after the name. */
static size_t listed_length(const char *line)
{
    size_t length = strcspn(line, "#\r\n");
    for (size_t i = 1; i < length; i++) {
        const char *word = line + i;
        if (isblank((uint8_t)line[i - 1]) &&
            (scan_literal(&word, "slots=") || scan_literal(&word, "max_slots=") ||
             scan_literal(&word, "max-slots=")))
            return i;
    }
    return length;
}

static bool add_lines(struct hosts *hosts, const char *at)
{
    bool any = false;
    scan_literal(&at, BYTE_ORDER_MARK);
    for (size_t line = 1; *at != '\0'; line++) {
        any |= add_list(hosts, at, listed_length(at));
        if (hosts->error.length > 0) {
            text_append_format(&hosts->error, " (line %zu)", line);
            break;
        }
        at += strcspn(at, "\r\n");
        scan_literal(&at, "\r");
        scan_literal(&at, "\n");
    }
    return any;
}

/* With stdio, which waits for a pipe's writer. */
static bool add_file(struct hosts *hosts, const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
    char *content = alloc_zeroed(MAX_FILE_BYTES + 1, 1);
    size_t length = file != NULL ? fread(content, 1, MAX_FILE_BYTES, file) : 0;
    bool any = false;
    if (file == NULL || ferror(file) != 0)
        text_append_format(&hosts->error, "cannot be read: %s", strerror(errno));
    else if (strlen(content) < length)
        text_append(&hosts->error, "is not plain text; if it is UTF-16, save it as UTF-8");
    else if (length == MAX_FILE_BYTES)
        text_append(&hosts->error, "is too large for a list of hosts");
    else
        any = add_lines(hosts, content);
    if (file != NULL && file != stdin)
        fclose(file);
    free(content);
    return any;
}

static bool is_path(const char *value)
{
    return value[strcspn(value, "/:")] == '/';
}

bool hosts_is_list(const char *value)
{
    if (value[0] == '@' || is_path(value))
        return true;
    /* An IPv6 address is in brackets, a host may have several ports, and a password anything. */
    for (const char *at = value; *at != '\0' && *at != '?'; at++) {
        bool before_port = *at == ',' && isdigit((uint8_t)at[1]) &&
                           strchr(",?@", at[1 + strspn(at + 1, "0123456789")]) != NULL;
        bool is_range = *at == '[' && at[strcspn(at, ":]")] != ':';
        if (is_range || isspace((uint8_t)*at) || (*at == ',' && !before_port))
            return true;
    }
    return false;
}

const char *hosts_add(struct hosts *hosts, const char *value)
{
    text_truncate(&hosts->error, 0);
    bool is_file = scan_literal(&value, "@") || is_path(value);
    bool any = is_file ? add_file(hosts, value) : add_list(hosts, value, strlen(value));
    if (hosts->error.length > 0)
        return text_string(&hosts->error);
    return any ? NULL : "names no host";
}

void hosts_free(struct hosts *hosts)
{
    tdestroy(hosts->index, free);
    for (size_t i = 0; i < hosts->count; i++)
        free(hosts->items[i].name);
    free(hosts->items);
    text_free(&hosts->error);
    *hosts = (struct hosts){0};
}
