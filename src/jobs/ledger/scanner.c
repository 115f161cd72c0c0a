#include "jobs/ledger/scanner.h"

#include "common/alloc.h"
#include "common/programs.h"
#include "common/scan.h"

#include <endian.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Any number of this many digits fits in jansson's integers. */
enum { MAX_DIGITS = 18 };

/* The compiler turns these into vector instructions, where the machine has them. */
typedef int8_t block __attribute__((vector_size(16)));

enum { MAX_KEYS = 128 };

/* Keys come in few orders, and it is quicker to check a guess than to find where a key ends. */
struct key {
    char bytes[SCANNER_PADDING]; /* with the quotes and the colon */
    char mask[SCANNER_PADDING];
    size_t length;
    size_t position;          /* among the names, or their count */
    struct key *followers[2]; /* those last seen after it */
};

struct scanner {
    size_t name_count;
    struct key *first_keys[2];
    size_t keys_learnt;
    struct text programs; /* of the last line */
    struct key keys[MAX_KEYS];
    const char *names[];
};

struct scanner *scanner_new(const char *const *names, size_t count)
{
    struct scanner *scanner = alloc_zeroed(1, sizeof *scanner + count * sizeof *names);
    scanner->name_count = count;
    memcpy(scanner->names, names, count * sizeof *names);
    return scanner;
}

void scanner_free(struct scanner *scanner)
{
    text_free(&scanner->programs);
    free(scanner);
}

static inline block block_at(const char *text)
{
    block bytes;
    memcpy(&bytes, text, sizeof bytes);
    return bytes;
}

/* The position of the first byte that a comparison found true, or else the size of a block. */
static inline size_t first_true(block found)
{
#ifdef __SSE2__
    typedef char sse_block __attribute__((vector_size(16)));
    return (size_t)__builtin_ctz((unsigned)__builtin_ia32_pmovmskb128((sse_block)found) | 1U << 16);
#else
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    if (halves[0] != 0)
        return (size_t)__builtin_ctzll(le64toh(halves[0])) / 8;
    return halves[1] != 0 ? 8 + (size_t)__builtin_ctzll(le64toh(halves[1])) / 8 : sizeof found;
#endif
}

/* Stops at a quote, a backslash, a control byte or, since they are negative, any beyond ASCII. */
static inline const char *skip_plain(const char *at)
{
    for (;; at += sizeof(block)) {
        block bytes = block_at(at);
        size_t length = first_true((bytes == '"') | (bytes == '\\') | (bytes < ' '));
        if (length < sizeof bytes)
            return at + length;
    }
}

static inline const char *skip_digits(const char *at)
{
    for (;; at += sizeof(block)) {
        block bytes = block_at(at);
        size_t length = first_true((bytes < '0') | (bytes > '9'));
        if (length < sizeof bytes)
            return at + length;
    }
}

static inline bool key_is_at(const struct key *key, const char *at)
{
    if (key == NULL)
        return false;
    block differences = {0};
    for (size_t i = 0; i < SCANNER_PADDING; i += sizeof(block))
        differences |= (block_at(at + i) ^ block_at(key->bytes + i)) & block_at(key->mask + i);
    return first_true(differences != 0) == sizeof(block);
}

/* It may take the place of an old key. A guess that leads here is checked like any other. */
static struct key *learn_key(struct scanner *scanner, const char *at)
{
    if (*at != '"')
        return NULL;
    const char *name = at + 1;
    const char *end = skip_plain(name);
    size_t length = (size_t)(end + 2 - at);
    if (end[0] != '"' || end[1] != ':' || length > SCANNER_PADDING)
        return NULL;
    struct key *key = &scanner->keys[scanner->keys_learnt++ % MAX_KEYS];
    *key = (struct key){.length = length};
    memcpy(key->bytes, at, length);
    memset(key->mask, 0xff, length);
    for (; key->position < scanner->name_count; key->position++) {
        const char *wanted = scanner->names[key->position];
        if (wanted != NULL && strlen(wanted) == (size_t)(end - name) &&
            memcmp(wanted, name, strlen(wanted)) == 0)
            break;
    }
    return key;
}

static struct key *find_key(struct scanner *scanner, const char *at)
{
    for (size_t i = 0; i < scanner->keys_learnt && i < MAX_KEYS; i++) {
        if (key_is_at(&scanner->keys[i], at))
            return &scanner->keys[i];
    }
    return learn_key(scanner, at);
}

static inline struct key *read_key(struct scanner *scanner, const char *at, struct key *guesses[2])
{
    if (key_is_at(guesses[0], at))
        return guesses[0];
    if (key_is_at(guesses[1], at))
        return guesses[1];
    guesses[1] = guesses[0];
    return guesses[0] = find_key(scanner, at);
}

static inline const char *read_word(const char *at, const char *word, enum value_kind kind,
                                    struct value *value)
{
    *value = (struct value){.kind = kind};
    return memcmp(at, word, strlen(word)) == 0 ? at + strlen(word) : NULL;
}

static inline const char *read_value(const char *at, struct value *value)
{
    if (*at == '"') {
        const char *end = skip_plain(++at);
        *value = (struct value){at, (uint32_t)(end - at), VALUE_STRING};
        return *end == '"' ? end + 1 : NULL;
    }
    if (*at == 't')
        return read_word(at, "true", VALUE_TRUE, value);
    if (*at == 'f')
        return read_word(at, "false", VALUE_FALSE, value);
    const char *end = skip_digits(at);
    uint32_t length = (uint32_t)(end - at);
    *value = (struct value){at, length, VALUE_NUMBER};
    return length - 1 < (*at == '0' ? 1U : MAX_DIGITS) ? end : NULL;
}

static const char *read_program(const char *at, struct program *program)
{
    struct value name;
    struct value time;
    if (!scan_literal(&at, "{\"name\":") || (at = read_value(at, &name)) == NULL ||
        !scan_literal(&at, ",\"cpu_ns\":") || (at = read_value(at, &time)) == NULL ||
        name.kind != VALUE_STRING || name.length >= sizeof program->name ||
        time.kind != VALUE_NUMBER)
        return NULL;
    *(char *)mempcpy(program->name, name.text, name.length) = '\0';
    scan_number(&time.text, &program->cpu_ns);
    program->estimated_ns = scan_literal(&at, ",\"estimate\":true") ? program->cpu_ns : 0;
    return scan_literal(&at, "}") ? at : NULL;
}

/* There is room for one array in a line. */
static const char *read_programs(struct text *list, const char *at, struct value *value)
{
    if (list->length > 0)
        return NULL;
    do {
        struct program program;
        if ((at = read_program(at + 1, &program)) == NULL)
            return NULL;
        text_append_bytes(list, ",", list->length > 0);
        program_append(list, &program);
    } while (*at == ',');
    *value = (struct value){list->data, (uint32_t)list->length, VALUE_PROGRAMS};
    return *at == ']' ? at + 1 : NULL;
}

const char *scanner_read(struct scanner *scanner, const char *line, struct value *values)
{
    const char *at = line;
    struct key **guesses = scanner->first_keys;
    size_t count = scanner->name_count;
    struct value unwanted;
    if (*at != '{')
        return NULL;
    memset(values, 0, count * sizeof *values);
    text_truncate(&scanner->programs, 0);
    do {
        struct key *key = read_key(scanner, ++at, guesses);
        if (key == NULL)
            return NULL;
        /* Of two members with one key the last counts, as in jansson. */
        struct value *value = key->position < count ? &values[key->position] : &unwanted;
        at += key->length;
        at = *at == '[' ? read_programs(&scanner->programs, at, value) : read_value(at, value);
        if (at == NULL)
            return NULL;
        guesses = key->followers;
    } while (*at == ',');
    return at[0] == '}' && at[1] == '\n' ? at + 2 : NULL;
}
