#include "jobs/cli/hosts.h"
#include "support.h"

/* The names joined with spaces, or what is wrong. */
static void check_hosts(const char *value, const char *expected)
{
    struct hosts hosts = {0};
    struct text names = {0};
    const char *error = hosts_add(&hosts, value);
    for (size_t i = 0; error == NULL && i < hosts.count; i++)
        text_append_format(&names, "%s%s", i > 0 ? " " : "", hosts.items[i].name);
    ck_assert_str_eq(error != NULL ? error : text_string(&names), expected);
    text_free(&names);
    hosts_free(&hosts);
}

#define NOT_NUMBERS "has brackets that hold other than numbers and ranges, as in [1-4,7]"
#define LOOSE "is no address of four numbers without leading zeros"

static const struct {
    const char *value;
    const char *expected;
} lists[] = {
    {"n[008-010,7],login", "n008 n009 n010 n7 login"},
    {"n[9-10]", "n9 n10"},
    {"r[1-2]n[01-02]-ib", "r1n01-ib r1n02-ib r2n01-ib r2n02-ib"},
    {"n[01-02]:44321", "n01:44321 n02:44321"},
    {"127.0.0.1:[44321-44322]", "127.0.0.1:44321 127.0.0.1:44322"},
    {"[::1]:[1024-1025],[fe80::1]", "[::1]:1024 [::1]:1025 [fe80::1]"},
    {"node01:4,node02:4", "holds \"node01:4\", which has a count of processes after its colon, as "
                          "for MPICH, where pmcd's port belongs. Take the counts off with \"cut -d "
                          ": -f 1\", or write such a port as pcp://HOST:PORT"},
    {"pcp://node01:443", "pcp://node01:443"},
    {" a, b\tc\nn[1, 3],", "a b c n1 n3"},
    {"n[1-3],n2,N3,n[3-4]", "n1 n2 n3 n4"},
    {"unix:/a,unix:/A,unix:/a", "unix:/a unix:/A"},
    {"n[1-2]@proxy:44322", "n1@proxy:44322 n2@proxy:44322"},
    {"pcps://n[1-2]?user=alice&pass=secret", "pcps://n1 pcps://n2"},
    {"", "names no host"},
    {" , ", "names no host"},
    {"n[1-2", "has a [ without its ]"},
    {"n[[1-2]]", "has a [ without its ]"},
    {"n1-2]", "has a ] without its ["},
    {"n[2-1]", "has a range that runs backwards"},
    {"n[]", NOT_NUMBERS},
    {"n[a-c]", NOT_NUMBERS},
    {"n[1..4]", NOT_NUMBERS},
    {"n[1-99999999999]", NOT_NUMBERS},
    {"n[1-4000000000]", "stands for more than 100000 hosts"},
    {"n1,5", "holds \"5\", which is no host name"},
    {"127.0.0.[08-10]", "holds \"127.0.0.08\", which " LOOSE},
    {"127.1:44321", "holds \"127.1:44321\", which " LOOSE},
    {"n*", "holds \"n*\", which is no host name"},
    {"n1;n2", "holds \"n1;n2\", which is no host name"},
    {"[", "has a [ without its ]"},
    {"n1:", "holds \"n1:\", which has no port from 1 to 65535 after its colon"},
    {"n1:65536", "holds \"n1:65536\", which has no port from 1 to 65535 after its colon"},
    {"@/", "cannot be read: Is a directory"},
};

START_TEST(list)
{
    check_hosts(lists[_i].value, lists[_i].expected);
}
END_TEST

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    const char *content;
    size_t length;
    const char *expected;
} files[] = {
    {BYTES("n1\nn[2-3]"), "n1 n2 n3"},
    {BYTES("\xef\xbb\xbfn1\r\n\r\n  n2 # spare\r\n#n3\r\n"), "n1 n2"},
    {BYTES("n1\rn2\r"), "n1 n2"},
    {BYTES("# none\n"), "names no host"},
    {BYTES("n1 slots=4 max_slots=8\nn2\tmax-slots=2\n\"n3\",\"n[4,5]\"\n"), "n1 n2 n3 n4 n5"},
    {BYTES("n1\r\nn2 np=4\r\n"), "holds \"np=4\", which is no host name (line 2)"},
    {BYTES("\xff\xfen\0\n\0"), "is not plain text; if it is UTF-16, save it as UTF-8"},
};

START_TEST(file)
{
    FILE *stream = alloc_checked(tmpfile());
    fwrite(files[_i].content, 1, files[_i].length, stream);
    fflush(stream);
    char *path = alloc_format("@/proc/self/fd/%d", fileno(stream));
    check_hosts(path, files[_i].expected);
    free(path);
    fclose(stream);
}
END_TEST

SUITE(hosts)
{
    ADD_TABLE(tests, list, lists);
    ADD_TABLE(tests, file, files);
}
