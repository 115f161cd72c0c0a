/*
 * A plug-in that gives ipmi_sim DCMI's power reading. Its argument is a file that holds the watts,
 * followed by "off" if measurement is to be off.
 */
#include <OpenIPMI/mcserv.h>
#include <OpenIPMI/serv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DCMI = 0xdc, GET_POWER_READING = 0x02, INVALID_COMMAND = 0xc1, MEASURING = 0x40 };

int ipmi_sim_module_init(sys_data_t *system, const char *path);

static void answer(lmc_data_t *controller, msg_t *request, unsigned char *reply,
                   unsigned int *length, void *path)
{
    (void)controller;
    char line[64] = "";
    FILE *stream = fopen(path, "re");
    bool is_known = stream != NULL && fgets(line, sizeof line, stream) != NULL;
    if (stream != NULL)
        fclose(stream);
    *length = 1;
    reply[0] = INVALID_COMMAND;
    if (request->cmd != GET_POWER_READING || !is_known)
        return;
    unsigned long watts = strtoul(line, NULL, 10);
    /* The least, the most and the mean differ from the present value, so that a mix-up shows. */
    const unsigned char reading[] = {0,
                                     DCMI,
                                     (unsigned char)watts,
                                     (unsigned char)(watts >> 8),
                                     1,
                                     0,
                                     0xe8,
                                     0x03,
                                     2,
                                     0,
                                     0,
                                     0,
                                     0,
                                     0,
                                     0xe8,
                                     0x03,
                                     0,
                                     0,
                                     strstr(line, "off") != NULL ? 0 : MEASURING};
    memcpy(reply, reading, sizeof reading);
    *length = sizeof reading;
}

int ipmi_sim_module_init(sys_data_t *system, const char *path)
{
    (void)system;
    ipmi_emu_register_group_extension_handler(DCMI, answer, strdup(path));
    return 0;
}
