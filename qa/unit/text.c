#include "common/text.h"
#include "support.h"

static const struct escape_case {
    void (*append)(struct text *text, const char *string);
    const char *string;
    const char *escaped;
} escapes[] = {
    {text_append_printable, "", ""},
    {text_append_printable, "a b\"\\%", "a b\"\\%"},
    {text_append_printable, "\t\n\x1b\x7f", "%09%0A%1B%7F"},
    {text_append_printable, "\xc3\xa9\xe2\x82\xac\xf0\x9f\x90\xa7",
     "\xc3\xa9\xe2\x82\xac\xf0\x9f\x90\xa7"},
    {text_append_printable, "\xe9t\xe9", "%E9t%E9"},                    /* Latin-1 */
    {text_append_printable, "\xe2\x82", "%E2%82"},                      /* cut short */
    {text_append_printable, "\xc2\x9b", "%C2%9B"},                      /* a C1 control */
    {text_append_printable, "\xc0\xaf\xe0\x80\xaf", "%C0%AF%E0%80%AF"}, /* overlong */
    {text_append_printable, "\xed\xa0\x80", "%ED%A0%80"},               /* a surrogate */
    {text_append_printable, "\xf4\x90\x80\x80", "%F4%90%80%80"},        /* above U+10FFFF */
    {text_append_json, "", "\"\""},
    {text_append_json, "a\"b\\c\n\xff", "\"a\\\"b\\\\c%0A%FF\""},
};

START_TEST(escaping)
{
    struct text text = {0};
    escapes[_i].append(&text, escapes[_i].string);
    assert_text(&text, escapes[_i].escaped);
}
END_TEST

START_TEST(growing_and_shrinking)
{
    struct text text = {0};
    text_truncate(&text, 0);
    text_append_number(&text, 0);
    text_append_bytes(&text, " and more", 1);
    text_append_number(&text, UINT64_MAX);
    text_append_format(&text, "%100000s", "");
    ck_assert_uint_eq(text.length, 100022);
    text_truncate(&text, 22);
    text_truncate(&text, 23);
    assert_text(&text, "0 18446744073709551615");
}
END_TEST

START_TEST(formatting_any_length)
{
    struct text text = {0};
    text_append_format(&text, "%*d", _i, 7);
    ck_assert_uint_eq(text.length, (size_t)_i);
    ck_assert_int_eq(text.data[_i - 1], '7');
    text_free(&text);
}
END_TEST

START_TEST(the_hash_is_fnv_1a)
{
    ck_assert_uint_eq(text_hash(""), UINT64_C(0xcbf29ce484222325));
    ck_assert_uint_eq(text_hash("foobar"), UINT64_C(0x85944171f73967e8));
}
END_TEST

SUITE(text)
{
    ADD_TABLE(tests, escaping, escapes);
    tcase_add_test(tests, growing_and_shrinking);
    tcase_add_loop_test(tests, formatting_any_length, 62, 67);
    tcase_add_test(tests, the_hash_is_fnv_1a);
}
