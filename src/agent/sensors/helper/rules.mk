# The sensors helper. libfreeipmi is GPL-3 and optional, and is linked into nothing else.
# FREEIPMI=no builds without it even where it is installed.

FREEIPMI ?= $(shell pkg-config --exists libfreeipmi && echo yes)
SENSORS = linux_cgroups_sensors
SENSORS_FREEIPMI = src/agent/sensors/helper/ipmi.c
SENSORS_CORE = $(filter-out $(SENSORS_FREEIPMI) %/no_freeipmi.c,$(wildcard src/agent/sensors/helper/*.c)) \
	src/agent/sensors/protocol.c \
	$(addprefix src/common/,alloc.c config_keys.c file.c interval.c text.c)
ifeq ($(FREEIPMI),yes)
SENSORS_SOURCES = $(SENSORS_CORE) $(SENSORS_FREEIPMI)
SENSORS_LIBS = -ldl -lfreeipmi
else
SENSORS_SOURCES = $(SENSORS_CORE) src/agent/sensors/helper/no_freeipmi.c
SENSORS_LIBS = -ldl
endif

# The agent looks for the helper beside itself.
all: $(BUILD)/$(SENSORS)
$(BUILD)/pmdalinux_cgroups: | $(BUILD)/$(SENSORS)
$(BUILD)/sanitized/pmdalinux_cgroups: | $(BUILD)/sanitized/$(SENSORS)
test-programs: $(BUILD)/sanitized/$(SENSORS)

$(BUILD)/$(SENSORS): $(call plain,$(SENSORS_SOURCES))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(SENSORS_LIBS)

$(BUILD)/sanitized/$(SENSORS): $(call sanitized,$(SENSORS_SOURCES))
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(SENSORS_LIBS)

.PHONY: install-sensors
install: install-sensors
install-sensors: $(BUILD)/$(SENSORS)
	install -d $(PMDA_DIR)
	install -m 755 $< $(PMDA_DIR)

$(addprefix $(BUILD)/qa/,nvml.so nvml-v1.so nvml-v2.so): qa/preload/nvml.c src/agent/sensors/helper/nvml_api.h

test-programs: $(BUILD)/sensors-probe $(BUILD)/sanitized/sensors-probe $(BUILD)/qa/no-freeipmi/$(SENSORS)
$(BUILD)/qa/no-freeipmi/$(SENSORS): $(call plain,$(SENSORS_CORE) src/agent/sensors/helper/no_freeipmi.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -ldl

SENSORS_PROBE = qa/sensors/probe.c $(wildcard src/agent/sensors/*.c src/common/*.c)
$(BUILD)/sensors-probe: $(call plain,$(SENSORS_PROBE))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -linih -pthread
$(BUILD)/sanitized/sensors-probe: $(call sanitized,$(SENSORS_PROBE))
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ -linih -pthread

# The BMC simulator's plug-in. Its tests are not run without OpenIPMI's headers.
ifneq ($(wildcard /usr/include/OpenIPMI/mcserv.h),)
test-programs: $(BUILD)/qa/dcmi.so
endif
$(BUILD)/qa/dcmi.so: qa/sensors/dcmi.c
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O1 -g -shared -fPIC -o $@ $<
