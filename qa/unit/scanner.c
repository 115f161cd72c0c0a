#include "jobs/ledger/scanner.h"
#include "support.h"

#include <jansson.h>
#include <stdlib.h>

static const char *const names[] = {"version", "type", "cpu_ns", "complete",
                                    "a",       "b",    "",       "a name of twenty-nine letters"};

static const char *const simple_lines[] = {
    "{\"version\":1,\"type\":\"job\",\"cpu_ns\":123456789012345678,\"complete\":true,\"c\":7}",
    "{\"a\":10,\"\":\"\",\"a name of twenty-nine letters\":false}",
    "{\"a\":0,\"a\":\"}{,:\x7f and more than sixteen bytes\",\"b\":7}",
};

static json_t *json_of(struct value value)
{
    if (value.kind == VALUE_STRING)
        return json_stringn(value.text, value.length);
    if (value.kind == VALUE_NUMBER)
        return json_integer(strtoll(value.text, NULL, 10));
    return value.kind == VALUE_NULL ? NULL : json_boolean(value.kind == VALUE_TRUE);
}

/* Returns whether the scanner took the line. The copy has only the promised padding. */
static bool agrees_with_jansson(struct scanner *scanner, const struct text *line)
{
    char *copy = alloc_zeroed(line->length + 1 + SCANNER_PADDING, 1);
    memcpy(copy, line->data, line->length);
    copy[line->length] = '\n';
    size_t length = (size_t)((char *)memchr(copy, '\n', line->length + 1) - copy);
    struct value values[COUNT_OF(names)];
    const char *next = scanner_read(scanner, copy, values);
    if (next != NULL) {
        json_t *loaded = json_loadb(copy, length, 0, NULL);
        bool agrees = next == copy + length + 1 && json_is_object(loaded);
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            json_t *scanned = json_of(values[i]);
            json_t *expected = json_object_get(loaded, names[i]);
            agrees &= scanned == expected || json_equal(scanned, expected) != 0;
            json_decref(scanned);
        }
        if (!agrees)
            ck_abort_msg("the two differ on: %s", line->data);
        json_decref(loaded);
    }
    free(copy);
    return next != NULL;
}

/* Puts a byte in, takes one out, changes one, or cuts the line short. */
static void damage(struct text *line, uint64_t *seed)
{
    static const char likely[] = "\"\\{}[]:,.-+eE019 \t\r\ntfn";
    char byte =
        (char)(random_below(seed, 4) > 0 ? (uint64_t)likely[random_below(seed, sizeof likely)]
                                         : random_below(seed, 256));
    size_t at = random_below(seed, line->length + 1);
    struct text changed = {0};
    text_append_bytes(&changed, line->data, at);
    text_append_bytes(&changed, &byte, random_below(seed, 2));
    if (at < line->length)
        at += random_below(seed, 2);
    if (random_below(seed, 20) > 0)
        text_append_bytes(&changed, line->data + at, line->length - at);
    text_free(line);
    *line = changed;
}

START_TEST(takes_only_what_jansson_reads_alike)
{
    const int poller = 20000;
    uint64_t seed = (uint64_t)_i;
    int taken = 0;
    struct scanner *scanner = scanner_new(names, COUNT_OF(names));
    for (int round = 0; round < poller; round++) {
        struct text line = {0};
        text_append(&line, simple_lines[_i]);
        for (int count = 0; count < round % 4; count++)
            damage(&line, &seed);
        bool is_taken = agrees_with_jansson(scanner, &line);
        if (round % 4 == 0 && !is_taken)
            ck_abort_msg("a simple line was left to jansson");
        taken += round % 4 > 0 && is_taken;
        text_free(&line);
    }
    scanner_free(scanner);
    ck_assert_int_gt(taken, poller / 10);
    ck_assert_int_lt(taken, poller / 2);
}
END_TEST

START_TEST(reads_more_keys_than_it_remembers)
{
    uint64_t seed = 1;
    struct scanner *scanner = scanner_new(names, COUNT_OF(names));
    for (int round = 0; round < 200; round++) {
        struct text line = {0};
        for (int i = 0; i < 100; i++) {
            size_t pick = random_below(&seed, 300);
            text_append(&line, i == 0 ? "{" : ",");
            if (pick < COUNT_OF(names))
                text_append_format(&line, "\"%s\":%d", names[pick], i);
            else
                text_append_format(&line, "\"%zu\":%d", pick, i);
        }
        text_append(&line, "}");
        ck_assert(agrees_with_jansson(scanner, &line));
        text_free(&line);
    }
    scanner_free(scanner);
}
END_TEST

SUITE(scanner)
{
    ADD_TABLE(tests, takes_only_what_jansson_reads_alike, simple_lines);
    tcase_add_test(tests, reads_more_keys_than_it_remembers);
}
