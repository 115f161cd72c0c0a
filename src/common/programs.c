#include "common/programs.h"

#include "common/alloc.h"
#include "common/scan.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MAX_PROGRAMS = 32 };

static bool comes_before(const struct program *one, const struct program *other)
{
    return one->cpu_ns != other->cpu_ns ? one->cpu_ns > other->cpu_ns
                                        : strcmp(one->name, other->name) < 0;
}

/* Returns a program of that name with no time, if the list has none. */
static struct program take_out(struct programs *programs, const struct program *wanted)
{
    struct program found = *wanted;
    found.cpu_ns = found.estimated_ns = 0;
    size_t kept = 0;
    for (size_t i = 0; i < programs->count; i++) {
        if (strcmp(programs->items[i].name, wanted->name) == 0)
            found = programs->items[i];
        else
            programs->items[kept++] = programs->items[i];
    }
    programs->count = kept;
    return found;
}

static void insert(struct programs *programs, const struct program *program)
{
    if (program->cpu_ns == 0 || program->name[0] == '\0')
        return;
    programs->items =
        alloc_room(programs->items, &programs->capacity, programs->count + 1, sizeof *program);
    size_t place = programs->count;
    for (; place > 0 && comes_before(program, &programs->items[place - 1]); place--)
        programs->items[place] = programs->items[place - 1];
    programs->items[place] = *program;
    programs->count = MIN(programs->count + 1, MAX_PROGRAMS);
}

/* JSON's integers end at 2^63. */
static uint64_t add_times(uint64_t one, uint64_t other)
{
    return MIN(one + MIN(other, INT64_MAX), INT64_MAX);
}

void programs_add(struct programs *programs, const struct program *program)
{
    struct program sum = take_out(programs, program);
    sum.cpu_ns = add_times(sum.cpu_ns, program->cpu_ns);
    sum.estimated_ns = add_times(sum.estimated_ns, program->estimated_ns);
    insert(programs, &sum);
}

void programs_raise(struct programs *programs, const struct program *program)
{
    struct program known = take_out(programs, program);
    insert(programs, known.cpu_ns >= program->cpu_ns ? &known : program);
}

void programs_free(struct programs *programs)
{
    free(programs->items);
    *programs = (struct programs){0};
}

bool program_is_estimate(const struct program *program)
{
    return program->estimated_ns > program->cpu_ns / 20;
}

void program_append(struct text *list, const struct program *program)
{
    for (const char *at = program->name; *at != '\0'; at++) {
        if (((uint8_t)*at < 0x80 && isalnum((uint8_t)*at)) || strchr("._+-", *at) != NULL)
            text_append_bytes(list, at, 1);
        else
            text_append_format(list, "%%%02X", (uint8_t)*at);
    }
    text_append(list, program_is_estimate(program) ? ":~" : ":");
    text_append_number(list, program->cpu_ns);
}

void programs_append(struct text *text, const struct programs *programs)
{
    for (size_t i = 0; i < MIN(programs->count, MAX_PROGRAMS_SHOWN); i++) {
        text_append(text, i > 0 ? "," : "");
        program_append(text, &programs->items[i]);
    }
}

bool program_next(const char **cursor, struct program *program)
{
    const char *at = *cursor;
    *program = (struct program){0};
    for (size_t length = 0; length + 1 < PROGRAM_NAME_SIZE && strchr(":,;", *at) == NULL; at++) {
        char byte = *at;
        if (byte == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
            byte = (char)strtoul((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        program->name[length++] = byte;
    }
    if (!scan_literal(&at, ":"))
        return false;
    bool is_estimate = scan_literal(&at, "~");
    if (!scan_number(&at, &program->cpu_ns) || program->cpu_ns > INT64_MAX)
        return false;
    program->estimated_ns = is_estimate ? program->cpu_ns : 0;
    scan_literal(&at, ",");
    *cursor = at;
    return true;
}

void programs_add_list(struct programs *programs, const char *list)
{
    for (struct program program; list != NULL && program_next(&list, &program);)
        programs_add(programs, &program);
}
