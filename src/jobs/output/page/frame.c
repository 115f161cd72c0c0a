#include "jobs/output/page/frame.h"

#include "jobs/output/page/html.h"

/* rules.mk makes the files. */
#define EMBED(name, file)                                                                          \
    extern const char(name)[];                                                                     \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" file "\"\n.byte 0\n.popsection")

EMBED(embedded_style, "page.css");
EMBED(embedded_script, "page.js");
EMBED(embedded_script_hash, "page.js.sha256");

bool frame_write(const struct text *title, const struct text *body, const json_t *data,
                 FILE *stream)
{
    struct text json = {0};
    html_json(&json, data);
    /* Nothing may be fetched, and no script may run but this one. */
    fprintf(stream,
            "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
            "script-src 'sha256-%s'; style-src 'unsafe-inline'; img-src data:; "
            "base-uri 'none'; form-action 'none'\">\n"
            "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
            "<meta name=color-scheme content=\"light dark\">\n"
            "<title>%s</title>\n<link rel=icon href=\"data:,\">\n<style>\n%s</style>\n"
            "<main>\n%s</main>\n<footer>pcp jobs " LINUX_CGROUPS_VERSION "</footer>\n"
            "<script type=application/json id=data>%s</script>\n<script>%s</script>\n</html>\n",
            embedded_script_hash, text_string(title), embedded_style, text_string(body),
            text_string(&json), embedded_script);
    text_free(&json);
    return fflush(stream) == 0 && !ferror(stream);
}
