#include "common/hostlist.h"

#include "common/scan.h"
#include "common/text.h"

#include <stdio.h>
#include <sys/param.h>

/* The second bounds the depth of recursion. */
enum { MAX_HOSTS = 1 << 20, MAX_NAME_LENGTH = 1024 };

struct walk {
    hostlist_visit visit;
    void *context;
    struct text name;
    size_t count;
    const char *item_end;
    const char *error;
};

static bool fail(struct walk *walk, const char *error)
{
    walk->error = error;
    return false;
}

/* Brackets around a colon hold an IPv6 address, and stand for themselves. */
static size_t literal_length(const char *at)
{
    size_t address = at[0] == '[' ? strcspn(at, "]") : 0;
    address =
        address > 0 && at[address] == ']' && memchr(at, ':', address) != NULL ? address + 1 : 0;
    return address + strcspn(at + address, "[],");
}

struct range {
    uint32_t first;
    uint32_t last;
    int width;
};

static bool scan_range(struct walk *walk, const char **at, struct range *range)
{
    scan_spaces(at);
    range->width = (int)strspn(*at, "0123456789");
    bool numeric = scan_number32(at, &range->first);
    range->last = range->first;
    numeric = numeric && (!scan_literal(at, "-") || scan_number32(at, &range->last));
    scan_spaces(at);
    if (!numeric || (**at != ',' && **at != ']'))
        return fail(walk, "has brackets that hold other than numbers and ranges, as in [1-4,7]");
    return range->last >= range->first || fail(walk, "has a range that runs backwards");
}

static bool expand(struct walk *walk, const char *at);

static bool expand_ranges(struct walk *walk, const char *at)
{
    const char *close = at + strcspn(at, "[]");
    if (*close != ']')
        return fail(walk, "has a [ without its ]");
    size_t stem = walk->name.length;
    do {
        struct range range = {0};
        if (!scan_range(walk, &at, &range))
            return false;
        for (uint64_t number = range.first; number <= range.last; number++) {
            text_truncate(&walk->name, stem);
            text_append_format(&walk->name, "%0*u", range.width, (uint32_t)number);
            if (!expand(walk, close + 1))
                return false;
        }
    } while (scan_literal(&at, ","));
    return true;
}

/* Spells out, after the name so far, every host of the item that goes on at `at`. */
static bool expand(struct walk *walk, const char *at)
{
    size_t literal = literal_length(at);
    text_append_bytes(&walk->name, at, literal);
    at += literal;
    if (walk->name.length > MAX_NAME_LENGTH)
        return fail(walk, "has a name that is too long");
    if (*at == ']')
        return fail(walk, "has a ] without its [");
    if (*at == '[')
        return expand_ranges(walk, at + 1);
    walk->item_end = at;
    if (++walk->count > MAX_HOSTS)
        return fail(walk, "stands for more than a million hosts");
    return walk->name.length == 0 || walk->visit(text_string(&walk->name), walk->context);
}

const char *hostlist_walk(const char *list, hostlist_visit visit, void *context)
{
    struct walk walk = {.visit = visit, .context = context, .item_end = list};
    do
        text_truncate(&walk.name, 0);
    while (expand(&walk, walk.item_end) && scan_literal(&walk.item_end, ","));
    text_free(&walk.name);
    return walk.error;
}

struct search {
    const char *host;
    size_t position;
    bool found;
};

static bool search_on(const char *name, void *context)
{
    struct search *search = context;
    search->found = strcmp(name, search->host) == 0;
    search->position += search->found ? 0 : 1;
    return !search->found;
}

bool hostlist_position(const char *list, const char *host, size_t *position)
{
    struct search search = {.host = host};
    hostlist_walk(list, search_on, &search);
    if (search.found)
        *position = search.position;
    return search.found;
}

/* An item's hosts, and the length of the longest name. No hosts means that it is malformed. */
struct item_size {
    uint64_t hosts;
    size_t length;
};

static struct item_size measure_ranges(const char **at)
{
    struct item_size size = {0};
    do {
        struct range range = {0};
        if (!scan_range(&(struct walk){0}, at, &range))
            return (struct item_size){0};
        int length = snprintf(NULL, 0, "%0*u", range.width, range.last);
        size.hosts += (uint64_t)range.last - range.first + 1;
        size.length = MAX(size.length, (size_t)length);
    } while (scan_literal(at, ","));
    return scan_literal(at, "]") && size.hosts <= MAX_HOSTS ? size : (struct item_size){0};
}

static struct item_size measure_item(const char **at)
{
    struct item_size size = {.hosts = 1};
    while (size.hosts > 0 && size.hosts <= MAX_HOSTS) {
        size_t literal = literal_length(*at);
        size.length += literal;
        *at += literal;
        if (!scan_literal(at, "["))
            break;
        struct item_size ranges = measure_ranges(at);
        size = (struct item_size){size.hosts * ranges.hosts, size.length + ranges.length};
    }
    return size;
}

/* Nothing is spelled out: a user's environment could make that take minutes. */
bool hostlist_count(const char *list, size_t *count)
{
    uint64_t counted = 0;
    do {
        struct item_size size = measure_item(&list);
        counted += size.length > 0 ? size.hosts : 0;
        if (size.hosts == 0 || size.length > MAX_NAME_LENGTH || counted > MAX_HOSTS)
            return false;
    } while (scan_literal(&list, ","));
    if (*list != '\0' || counted == 0)
        return false;
    *count = (size_t)counted;
    return true;
}
