# frame.c embeds the pages' style and script, and the hash by which their policy allows that script.
PAGE = src/jobs/output/page
PAGE_SCRIPTS = $(patsubst %,$(PAGE)/web/%.js,decode format board lines heat tables report usage main)
PAGE_FRAME = $(call plain,$(PAGE)/frame.c) $(call sanitized,$(PAGE)/frame.c)

$(PAGE_FRAME): $(addprefix $(BUILD)/page/page.,css js js.sha256)
$(PAGE_FRAME): override CPPFLAGS += -Wa,-I$(BUILD)/page
$(PAGE_FRAME): override CFLAGS += -fno-lto

$(BUILD)/page/page.css: $(PAGE)/vendor/uPlot.min.css $(PAGE)/web/page.css
	@mkdir -p $(@D)
	cat $^ >$@

$(BUILD)/page/own.js: $(PAGE_SCRIPTS)
	@mkdir -p $(@D)
	{ echo '"use strict";' && cat $^; } >$@

# Every page is a copy of uPlot, so it has uPlot's licence.
$(BUILD)/page/page.js: $(PAGE)/vendor/LICENSE $(PAGE)/vendor/uPlot.iife.min.js $(BUILD)/page/own.js
	{ echo '"use strict";/* uPlot:' && cat $< && echo '*/' && cat $(filter %.js,$^); } >$@

$(BUILD)/page/page.js.sha256: $(BUILD)/page/page.js
	env printf "$$(sha256sum <$< | sed 's/ .*//; s/../\\x&/g')" | base64 | tr -d '\n' >$@

.PHONY: lint-pages lint-python
lint: lint-pages lint-python
lint-pages: $(BUILD)/page/own.js
	tsc -p $(PAGE)/web
	NODE_PATH=/usr/share/nodejs eslint -f unix --no-eslintrc -c $(PAGE)/web/eslintrc.json $<

lint-python:
	flake8 --max-line-length 100 $(wildcard qa/*/*.py)

# The tests' archives have the descriptors of the agent's own table.
$(BUILD)/qa/make_archive: $(call plain,qa/src/make_archive.c $(SOURCES))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lpcp_import $(LIBS) -lm
