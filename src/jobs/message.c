#include "jobs/message.h"

#include "common/text.h"

#include <stdio.h>

void message_print(const char *format, ...)
{
    struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_append_message(&line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "pcp jobs: %s\n", text_string(&line));
    text_free(&line);
}
