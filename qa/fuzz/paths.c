/* A site's patterns, one to a line; then a part with cgroup paths, as node.h has them. */
#include "node.h"

#include "common/config_keys.h"

TARGET(paths)
{
    struct config config;
    config_set_defaults(&config);
    struct text patterns = input_part(&input);
    for (struct input rest = {patterns.data, patterns.length}; rest.length > 0;) {
        struct text pattern = input_line(&rest);
        config_add_layout(&config, "site", pattern.data);
        text_free(&pattern);
    }
    node_prepare();
    node_start_twice(&config, input);
    text_free(&patterns);
    config_free(&config);
}
