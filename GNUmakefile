# Targets: all, install, uninstall, dist, deb, rpm, test-programs, bench, fuzz, tsan, generate, lint,
# format, clean.
# This file is not installed: beside it, PCP's Install would run "make install" by itself.

PCP_CONF ?= $(PCP_DIR)/etc/pcp.conf
pcp_setting = $(or $($1),$(shell sed -n 's/^$1=//p' $(PCP_CONF) | tr -d "\"'"),\
	$(error $1 is not in $(PCP_CONF): is PCP installed? Try scripts/install-deps build))
PMDA_DIR = $(DESTDIR)$(call pcp_setting,PCP_PMDAS_DIR)/linux_cgroups
CONFIG_DIR = $(DESTDIR)$(call pcp_setting,PCP_SYSCONF_DIR)/linux_cgroups
TOOL_DIR = $(DESTDIR)$(call pcp_setting,PCP_BINADM_DIR)
MAN_DIR = $(DESTDIR)$(call pcp_setting,PCP_MAN_DIR)/man1

BUILD ?= build
LTO := $(shell echo 'int main(void) {}' | $(CC) -flto=auto -x c -o /dev/null - 2>/dev/null && \
	echo -flto=auto)
CFLAGS ?= -O2 $(LTO) -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
# CI sets WERROR=-Werror. A newer compiler's new warning should not stop a site's build.
WARNINGS = -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla -Wno-missing-field-initializers $(WERROR)
LANGUAGE = -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -iquote src -iquote . \
	-DLINUX_CGROUPS_VERSION='"$(file <VERSION)"'
SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# libcgroup is used if it is installed, unless LIBCGROUP=no.
LIBCGROUP ?= $(shell pkg-config --exists libcgroup && echo yes || echo no)
$(if $(filter yes no,$(LIBCGROUP)),,$(error LIBCGROUP must be yes or no))
LIBCGROUP_SOURCE_yes = src/agent/cgroup/libcgroup.c
LIBCGROUP_SOURCE_no = src/agent/cgroup/no_libcgroup.c
LIBS = -lpcp_pmda -lpcp $(if $(filter yes,$(LIBCGROUP)),-lcgroup) -lcap -linih -pthread
JOBS_LIBS = -lpcp -ljansson -llzma -lz -lresolv -linih -lm -pthread

# $(call under,FOLDERS,PATTERNS) lists the files that match, at any depth.
under = $(foreach path,$(sort $(wildcard $(addsuffix /*,$1))),$(filter $2,$(path)) $(call under,$(path),$2))

MAINS = src/agent/pmda/main.c src/agent/pmda/generate.c
CORE_SOURCES := $(filter-out $(MAINS) src/agent/sensors/helper/% %libcgroup.c,\
	$(call under,src/agent src/common,%.c))
SOURCES := $(CORE_SOURCES) $(LIBCGROUP_SOURCE_$(LIBCGROUP))
JOBS_SOURCES := $(filter-out src/jobs/generate.c,$(call under,src/jobs src/common,%.c))
UNIT_TESTS = $(wildcard qa/unit/*.c)
HELPERS = $(patsubst qa/src/%.c,$(BUILD)/qa/%,$(wildcard qa/src/*.c))
PRELOADS = $(patsubst qa/preload/%.c,$(BUILD)/qa/%.so,$(wildcard qa/preload/*.c))
BENCHMARKS = $(patsubst qa/bench/%.c,$(BUILD)/bench/%,$(wildcard qa/bench/*.c))
C_FILES = $(call under,src,%.c %.h) $(wildcard qa/*/*.[ch])
SCRIPTS = Install Remove demo check .ci/run $(wildcard conf/slurm-* scripts/* qa/check qa/[0-9][0-9][0-9] \
	qa/walkthrough qa/lib/*.sh qa/no-slurm/* qa/rig/* qa/guest/* qa/bench/*.sh qa/bench/run qa/bench/soak-job qa/fixtures/released/make)

plain = $(patsubst %.c,$(BUILD)/obj/%.o,$1)
sanitized = $(patsubst %.c,$(BUILD)/sanitized/%.o,$1)

.PHONY: all install uninstall test-programs bench generate lint format clean
.SECONDARY:

all: $(BUILD)/pmdalinux_cgroups $(BUILD)/pcp-jobs

# A part with rules of its own adds to the targets and lists of this file.
include $(call under,src,%/rules.mk) $(wildcard conf/*/rules.mk packaging/rules.mk qa/fuzz/rules.mk)

$(BUILD)/obj/%.o: %.c VERSION
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/%.o: %.c VERSION
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/pmdalinux_cgroups: $(call plain,src/agent/pmda/main.c $(SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

# So that a change of LIBCGROUP has everything linked again.
$(foreach kind,plain sanitized,$(call $(kind),$(LIBCGROUP_SOURCE_$(LIBCGROUP)))): $(BUILD)/libcgroup-choice
$(shell mkdir -p $(BUILD) && { grep -qsx $(LIBCGROUP) $(BUILD)/libcgroup-choice || \
	echo $(LIBCGROUP) >$(BUILD)/libcgroup-choice; })

$(BUILD)/sanitized/pmdalinux_cgroups-no-libcgroup: \
		$(call sanitized,src/agent/pmda/main.c $(CORE_SOURCES) $(LIBCGROUP_SOURCE_no))
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(filter-out -lcgroup,$(LIBS))

$(BUILD)/generate: $(call plain,src/agent/pmda/generate.c $(SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/sanitized/pmdalinux_cgroups: $(call sanitized,src/agent/pmda/main.c $(SOURCES))
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/pcp-jobs: $(call plain,$(JOBS_SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(JOBS_LIBS)

$(BUILD)/generate-fields: $(call plain,src/jobs/generate.c $(filter-out %/main.c,$(JOBS_SOURCES)))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(JOBS_LIBS)

$(BUILD)/sanitized/pcp-jobs: $(call sanitized,$(JOBS_SOURCES))
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(JOBS_LIBS)

$(BUILD)/sanitized/unit: $(call sanitized,$(UNIT_TESTS) $(SOURCES) \
		$(filter-out src/jobs/main.c,$(JOBS_SOURCES)))
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS) $(JOBS_LIBS) $$(pkg-config --libs check)

$(BUILD)/qa/%: $(call plain,qa/src/%.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed -lpcp

$(BUILD)/qa/%.so: qa/preload/%.c $(wildcard qa/preload/*.h)
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -g -shared -fPIC -o $@ $< -ldl

$(BUILD)/bench/%: $(call plain,qa/bench/%.c $(SOURCES))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

test-programs: $(HELPERS) $(PRELOADS) $(BENCHMARKS) $(BUILD)/generate $(BUILD)/generate-fields \
	$(BUILD)/sanitized/pmdalinux_cgroups $(BUILD)/sanitized/pcp-jobs $(BUILD)/sanitized/unit \
	$(BUILD)/sanitized/pmdalinux_cgroups-no-libcgroup

bench: all test-programs
	qa/bench/run $(BENCH)

generate: $(BUILD)/generate $(BUILD)/generate-fields
	$< pmns >pmns
	$< help >help
	$< docs >docs/reference/metrics.md
	$<-fields ledger <docs/reference/ledger.md >$(BUILD)/generated && cp $(BUILD)/generated docs/reference/ledger.md
	$<-fields pmlogconf <conf/pcp/pmlogconf/jobs >$(BUILD)/generated && \
		cp $(BUILD)/generated conf/pcp/pmlogconf/jobs

install: all
	install -d $(PMDA_DIR) $(CONFIG_DIR) $(TOOL_DIR) $(MAN_DIR)
	install -m 755 $(BUILD)/pcp-jobs $(TOOL_DIR)
	install -m 755 $(BUILD)/pmdalinux_cgroups Install Remove conf/slurm-* $(PMDA_DIR)
	install -m 644 domain.h pmns root help README.md $(PMDA_DIR)
	install -m 644 man/*.1 $(MAN_DIR)
	test -e $(CONFIG_DIR)/linux_cgroups.conf || install -m 644 conf/linux_cgroups.conf $(CONFIG_DIR)
	if test -z "$(DESTDIR)" && command -v restorecon >/dev/null; then restorecon -R $(PMDA_DIR); fi

uninstall:
	rm -rf $(PMDA_DIR) $(TOOL_DIR)/pcp-jobs $(patsubst man/%,$(MAN_DIR)/%,$(wildcard man/*.1))

lint:
	clang-format --dry-run --Werror $(C_FILES)
	printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P "$$(nproc)" -I {} clang-tidy --quiet {} -- $(LANGUAGE) $(WARNINGS)
	printf '%s\n' $(SCRIPTS) | xargs -P "$$(nproc)" -n 20 shellcheck -x

format:
	clang-format -i $(C_FILES)

clean:
	rm -rf $(BUILD) qa/*.full qa/*.out.bad

-include $(call under,$(BUILD)/obj $(BUILD)/sanitized,%.d)
