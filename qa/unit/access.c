#include "agent/pmda/compat.h"
#include "agent/pmda/processes.h"
#include "support.h"

static void note(struct access *access, int attribute, uint32_t number)
{
    char text[16];
    int length = snprintf(text, sizeof text, "%u", number);
    access_set_attribute(access, 0, attribute, text, (size_t)length);
}

/* pmcd gives a SASL client's ids as it does a local one's, but has no pid to give. */
START_TEST(a_client_whose_program_is_unknown_gets_no_environment)
{
    struct tracker tracker = {.config = &(struct config){0}};
    struct access access = {.pcp_uid = getuid() + 1};
    note(&access, PMDA_ATTR_USERID, getuid());
    struct viewer remote = access_viewer(&access, &tracker, 0);
    ck_assert(remote.known);
    ck_assert(!remote.sees_environments);

    note(&access, PMDA_ATTR_PROCESSID, (uint32_t)getpid());
    ck_assert(access_viewer(&access, &tracker, 0).sees_environments);
    access_clear(&access);
}
END_TEST

SUITE(access)
{
    tcase_add_test(tests, a_client_whose_program_is_unknown_gets_no_environment);
}
