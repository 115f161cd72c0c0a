#include "common/config.h"
#include "common/clock.h"
#include "support.h"

#include <string.h>

static struct config load(const char *path, bool must_exist, const char *expected_problems)
{
    struct config config;
    struct text problems = {0};
    size_t count = config_load(path, must_exist, &config, &problems);
    for (const char *at = expected_problems; *at != '\0'; at++)
        count -= *at == '\n' ? 1 : 0;
    assert_text(&problems, expected_problems);
    ck_assert_uint_eq(count, 0);
    return config;
}

static struct config load_text(const char *text, const char *expected_problems)
{
    write_file("f", text, strlen(text));
    return load("f", true, expected_problems);
}

static void assert_settings(struct config config, const char *root, int64_t linger_s, bool percpu)
{
    ck_assert_str_eq(config.root, root);
    ck_assert_int_eq(config.linger_ns, linger_s * SECOND);
    ck_assert_int_eq(config.percpu, percpu);
    config_free(&config);
}

static const char *const spellings[] = {
    "[agent]\nroot = /proc\nlinger = 90\npercpu = off\n",
    "[agent]\nroot=/proc/\nlinger=1.5min\npercpu=no",
    "[agent]\r\nroot = /proc\r\nlinger = 90\r\npercpu = off\r\n",
    "[agent]\rroot = /proc\rlinger = 90\rpercpu = off\r",
    "\xef\xbb\xbf[agent]\nroot = /proc\nlinger = 90\npercpu = false\n",
    "[AGENT]\nRoot = /proc\nLINGER = 90 Seconds\nPerCPU = OFF\n",
    "  [ agent ]  \n\troot\t=\t/proc  \n    linger   =   90\n\n\n percpu = 0 \n",
    "[agent]\nroot = \"/proc\"\nlinger = '1m 30s'\npercpu = \"off\"\n",
    "# one\n[agent] ; two\nroot = /proc # three\n; linger = 1\nlinger = 90 ; four\npercpu: off\n",
    "[agent]\nroot =\xc2\xa0/proc\n\xc2\xa0linger\xc2\xa0= 90\npercpu = off\xc2\xa0\n",
    "[agent]\nroot = /proc\n[agent]\nlinger = 90\npercpu = off\n",
};

START_TEST(every_spelling_reads_the_same)
{
    assert_settings(load_text(spellings[_i], ""), "/proc", 90, false);
}
END_TEST

#define NOT_A_PAIR "expected \"key = value\" or \"[section]\"\n"

static const struct {
    const char *text;
    const char *problems;
} defaults[] = {
    {"", ""},
    {"[agent]\nroot = /\npercpu = On\n", ""},
    {"linger = 1\n", "f:1: linger needs a section line, such as [agent], above it\n"},
    {"[agnet]\nlinger = 1\n", "f:2: linger is in an unknown section, [agnet]\n"},
    {"[agent]\r\n\r\nlingre = 1\r\n", "f:3: unknown key \"lingre\" in [agent]\n"},
    {"[agent]\nlinger = soon\n", "f:2: linger: \"soon\" is not a time such as 150 or 2min\n"},
    {"[agent]\nlinger =\n", "f:2: linger: \"\" is not a time such as 150 or 2min\n"},
    {"[agent]\npercpu = \x1b\xff\n", "f:2: percpu: \"%1B%FF\" is neither on nor off\n"},
    {"[agent]\nlinger = 150\nlinger = 1\n", "f:3: linger is already set on line 2\n"},
    {"[agent] linger = 1\n", "f:1: what follows the section's name belongs on a line of its own\n"},
    {"[agent\n", "f:1: " NOT_A_PAIR},
    {"[agent]\nlinger 1\n# fine\npercpu", "f:2: " NOT_A_PAIR "f:4: " NOT_A_PAIR},
};

START_TEST(a_wrong_line_leaves_the_default)
{
    assert_settings(load_text(defaults[_i].text, defaults[_i].problems), "", 150, true);
}
END_TEST

START_TEST(a_wrong_root_is_kept_and_later_lines_count)
{
    assert_settings(load_text("[agent]\nroot = /dev/null\nlinger = 5\n",
                              "f:2: root: \"/dev/null\" is not a directory\n"),
                    "/dev/null", 5, true);
    assert_settings(load_text("[agent]\nroot = .\n", "f:2: root: \".\" is not an absolute path\n"),
                    ".", 150, true);
}
END_TEST

START_TEST(a_long_line_is_refused_but_a_long_comment_is_not)
{
    struct text text = {0};
    text_append_format(&text, "[agent]\n#%09000d\nroot = /%09000d\nlinger = 5\n", 0, 0);
    write_file("f", text.data, text.length);
    text_truncate(&text, 0);
    struct config config;
    ck_assert_uint_eq(config_load("f", true, &config, &text), 1);
    /* The figure that follows depends on how inih was built. */
    text_truncate(&text, strlen("f:3: the line is longer than"));
    assert_text(&text, "f:3: the line is longer than");
    assert_settings(config, "", 5, true);
}
END_TEST

START_TEST(files_that_cannot_be_read)
{
    assert_settings(load("f", false, ""), "", 150, true);
    assert_settings(load("f", true, "f: No such file or directory\n"), "", 150, true);
    assert_settings(load(".", false, ".: Is a directory\n"), "", 150, true);
    write_file("f", "\xff\xfe[\0a\0", 6);
    assert_settings(
        load("f", true, "f: the file holds NUL bytes, as UTF-16 does: save it as UTF-8\n"), "", 150,
        true);
}
END_TEST

START_TEST(record_keys)
{
    struct config config = load_text(
        "[record]\ninterval = 0.5\nspool = /var/x//\ncentral = /nfs/jobs\ncluster = north\n"
        "metrics = a.b, c.d  e\nmetrics = f\nkeep_local = forever\nkeep_archives = 30 days\n"
        "archive_min_duration = 1min\nsweep = 20\ndir_mode = 2770\nfile_mode = 0640\n",
        "");
    const struct record_config *record = &config.record;
    ck_assert_int_eq(record->interval_ns, 500 * MILLISECOND);
    ck_assert_str_eq(record->spool, "/var/x");
    ck_assert_str_eq(record->central, "/nfs/jobs");
    ck_assert_str_eq(record->cluster, "north");
    ck_assert_uint_eq(record->metrics.count, 4);
    ck_assert_str_eq(record->metrics.names[1], "c.d");
    ck_assert_str_eq(record->metrics.names[3], "f");
    ck_assert_int_eq(record->keep_local_ns, KEEP_FOR_EVER);
    ck_assert_int_eq(record->keep_archives_ns, 30 * DAY);
    ck_assert_int_eq(record->archive_min_duration_ns, MINUTE);
    ck_assert_int_eq(record->sweep_ns, 20 * SECOND);
    ck_assert_uint_eq(record->dir_mode, 02770);
    ck_assert_uint_eq(record->file_mode, 0640);
    config_free(&config);
}
END_TEST

START_TEST(power_keys)
{
    struct config config = load_text(
        "[power]\ninterval = 0.1\ntimeout = 30\nsdr = off\nsource = DCMI\nincludes_gpus = no\n"
        "sdr_total = Pwr Consumption\nbmc_interval = 15\nbmc_host = {host}-bmc:623\n"
        "bmc_user = monitor\nbmc_password_file = /etc/bmc\nbmc_protocol = 1.5\n"
        "bmc_privilege = operator\nnvml_library = /opt/nvml.so\ngpu_ids = minor\n",
        "");
    const struct power_config *power = &config.power;
    ck_assert_int_eq(power->interval_ns, 100 * MILLISECOND);
    ck_assert_int_eq(power->timeout_ns, 30 * SECOND);
    for (size_t i = 0; i < POWER_SOURCE_COUNT; i++)
        ck_assert_int_eq(power->enabled[i], i != POWER_SDR);
    ck_assert_int_eq(power->source, POWER_DCMI);
    ck_assert(!power->includes_gpus);
    ck_assert_str_eq(power->sdr_total, "Pwr Consumption");
    ck_assert_int_eq(power->bmc_interval_ns, 15 * SECOND);
    ck_assert_str_eq(power->bmc_host, "{host}-bmc:623");
    ck_assert_str_eq(power->bmc_user, "monitor");
    ck_assert_str_eq(power->bmc_password_file, "/etc/bmc");
    ck_assert_int_eq(power->bmc_protocol, BMC_IPMI_1_5);
    ck_assert_int_eq(power->bmc_privilege, BMC_OPERATOR);
    ck_assert_str_eq(power->nvml_library, "/opt/nvml.so");
    ck_assert_int_eq(power->gpu_ids, GPU_IDS_MINOR);
    config_free(&config);
}
END_TEST

static const struct {
    const char *text;
    const char *problems;
} unchanging[] = {
    {"[power]\nsource = auto\nbmc_host = none\nbmc_password_file =\n", ""},
    {"[power]\ninterval = 0.099\n",
     "f:2: interval: \"0.099\" is not a time from 0.1 to 10 seconds\n"},
    {"[power]\ninterval = 11\n", "f:2: interval: \"11\" is not a time from 0.1 to 10 seconds\n"},
    {"[power]\ntimeout = 1min\n", "f:2: timeout: \"1min\" is not a time from 0.1 to 30 seconds\n"},
    {"[power]\nsource = nvml\n",
     "f:2: source: \"nvml\" is not auto, cray, dcmi, acpi, sdr or rapl\n"},
    {"[power]\ngpu_ids = uuid\n", "f:2: gpu_ids: \"uuid\" is not auto, index or minor\n"},
    {"[power]\nbmc_protocol = 3\n", "f:2: bmc_protocol: \"3\" is neither 2.0 nor 1.5\n"},
    {"[power]\nbmc_privilege = oem\n",
     "f:2: bmc_privilege: \"oem\" is not user, operator or admin\n"},
    {"[power]\nnvml_library = x.so\n", "f:2: nvml_library: \"x.so\" is not an absolute path\n"},
    {"[power]\nbmc_password = hunter2\n",
     "f:2: bmc_password does not belong in this file, which all may read: use bmc_password_file\n"},
    {"[power]\nbmc_password_file = hunter2\n", "f:2: bmc_password_file is not an absolute path\n"},
    {"[power]\nbmc_host = me:hunter2@bmc\n", "f:2: bmc_host is not one HOST or HOST:PORT\n"},
    {"[power]\nbmc_user = monitor:hunter2222\n",
     "f:2: bmc_user is longer than IPMI's 16 characters\n"},
    {"[power]\npassword = hunter2\n", "f:2: unknown key \"password\" in [power]\n"},
    {"[record]\ncentral = none\nmetrics = none\nkeep_archives = for ever\n", ""},
    {"[record]\ninterval = 0\n", "f:2: interval: \"0\" is less than 0.01 seconds\n"},
    {"[record]\ncentral = nfs\n", "f:2: central: \"nfs\" is not an absolute path\n"},
    {"[record]\ncentral = //\n", "f:2: central: \"//\" is the root folder\n"},
    {"[record]\nkeep_archives = 3650\n",
     "f:2: keep_archives: \"3650\" has no unit, or is under an hour: write it as in 90 days\n"},
    {"[record]\nkeep_archives = 6m\n",
     "f:2: keep_archives: \"6m\" has no unit, or is under an hour: write it as in 90 days\n"},
};

START_TEST(a_wrong_value_removes_nothing_and_lets_no_one_in)
{
    struct config config =
        load_text("[record]\nkeep_local = never\ndir_mode = 0644\nfile_mode = 888\n",
                  "f:2: keep_local: \"never\" is not a time such as 7 days, or for ever\n"
                  "f:3: dir_mode: \"0644\" does not let the owner read, write and enter\n"
                  "f:4: file_mode: \"888\" is not an octal mode such as 0755\n");
    ck_assert_int_eq(config.record.keep_local_ns, KEEP_FOR_EVER);
    ck_assert_uint_eq(config.record.dir_mode, 0700);
    ck_assert_uint_eq(config.record.file_mode, 0600);
    config_free(&config);
}

START_TEST(power_and_record_keep_their_defaults)
{
    struct config config = load_text(unchanging[_i].text, unchanging[_i].problems);
    const struct power_config *power = &config.power;
    const struct record_config *record = &config.record;
    ck_assert(power->interval_ns == SECOND && power->timeout_ns == 5 * SECOND);
    ck_assert(power->source == POWER_AUTO && power->gpu_ids == GPU_IDS_AUTO);
    ck_assert(power->bmc_protocol == BMC_IPMI_2_0 && power->bmc_privilege == BMC_USER);
    ck_assert(power->bmc_host == NULL && power->bmc_user == NULL);
    ck_assert(power->bmc_password_file == NULL && power->nvml_library == NULL);
    ck_assert(record->interval_ns == 10 * SECOND && record->sweep_ns == 300 * SECOND);
    ck_assert(record->central == NULL && record->metrics.count == 0);
    ck_assert(record->keep_local_ns == 7 * DAY && record->keep_archives_ns == KEEP_FOR_EVER);
    ck_assert(record->dir_mode == 0755 && record->file_mode == 0644);
    config_free(&config);
}
END_TEST

SUITE(config)
{
    use_scratch_folder(tests);
    ADD_TABLE(tests, every_spelling_reads_the_same, spellings);
    ADD_TABLE(tests, a_wrong_line_leaves_the_default, defaults);
    tcase_add_test(tests, a_wrong_root_is_kept_and_later_lines_count);
    tcase_add_test(tests, a_long_line_is_refused_but_a_long_comment_is_not);
    tcase_add_test(tests, files_that_cannot_be_read);
    tcase_add_test(tests, record_keys);
    tcase_add_test(tests, power_keys);
    tcase_add_test(tests, a_wrong_value_removes_nothing_and_lets_no_one_in);
    ADD_TABLE(tests, power_and_record_keep_their_defaults, unchanging);
}
