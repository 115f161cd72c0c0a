# Fuzzing and ThreadSanitizer: see docs/internals/fuzzing.md. Each is the sanitized build, with other flags
# and in a folder of its own.

FUZZ_ALL = $(notdir $(wildcard qa/fuzz/seeds/*))
FUZZ ?= $(FUZZ_ALL)
FUZZ_SECONDS ?= 120
FUZZ_CC ?= clang
FUZZ_SOURCES = qa/fuzz/fuzz.c qa/fuzz/node.c $(SOURCES) $(filter-out src/jobs/main.c,$(JOBS_SOURCES))
SCRIPTS += qa/fuzz/run qa/fuzz/tsan

test-programs: $(BUILD)/sanitized/fuzz-replay
$(BUILD)/sanitized/fuzz-replay: $(call sanitized,qa/fuzz/replay.c $(FUZZ_ALL:%=qa/fuzz/%.c) \
		$(FUZZ_SOURCES))
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS) $(JOBS_LIBS)

# From a library, a program takes only what its target uses, and libFuzzer has less to count.
$(BUILD)/targets.a: $(call sanitized,$(FUZZ_SOURCES))
	rm -f $@ && $(AR) qcsT $@ $^

$(FUZZ_ALL:%=$(BUILD)/fuzz-%): $(BUILD)/fuzz-%: $(call sanitized,qa/fuzz/libfuzzer.c qa/fuzz/%.c) \
		$(BUILD)/targets.a
	$(CC) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS) $(JOBS_LIBS)

.PHONY: fuzz tsan
fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' SANITIZE='$(SANITIZE) -fsanitize=fuzzer-no-link' \
		$(FUZZ:%=$(BUILD)/fuzz/fuzz-%)
	qa/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ)

tsan: all test-programs
	$(MAKE) BUILD=$(BUILD)/tsan SANITIZE='-O1 -g -fsanitize=thread' \
		$(addprefix $(BUILD)/tsan/sanitized/,pmdalinux_cgroups pcp-jobs)
	qa/fuzz/tsan $(BUILD)/tsan/sanitized $(TSAN_TESTS)
