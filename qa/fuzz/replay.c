/* fuzz-replay TARGET FILE...: runs a target on each file, without libFuzzer. */
#include "fuzz.h"

#include "common/file.h"

#include <fcntl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    fuzz_target *run = argc > 2 ? target_find(argv[1]) : NULL;
    if (run == NULL) {
        fputs("Usage: fuzz-replay TARGET FILE...\n", stderr);
        return EXIT_FAILURE;
    }
    /* Targets change the working directory. */
    int start_fd = open(".", O_PATH | O_CLOEXEC);
    for (int i = 2; i < argc; i++) {
        struct text content = {0};
        int status = file_read_at(start_fd, argv[i], SIZE_MAX, &content);
        fprintf(stderr, "%s: %s\n", argv[i], status < 0 ? strerror(-status) : "replaying");
        if (status < 0)
            return EXIT_FAILURE;
        run((struct input){text_string(&content), content.length});
        text_free(&content);
    }
    return EXIT_SUCCESS;
}
