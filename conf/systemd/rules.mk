# The recorder's service. It is installed, but neither enabled nor started.

UNIT_DIR = $(DESTDIR)$(or $(PCP_SYSTEMDUNIT_DIR),\
	$(shell sed -n 's/^PCP_SYSTEMDUNIT_DIR=//p' $(PCP_CONF)),/usr/lib/systemd/system)
RECORDER_UNIT = pcp-jobs-record.service

.PHONY: install-unit uninstall-unit
install: install-unit
uninstall: uninstall-unit

install-unit:
	install -d $(UNIT_DIR)
	sed $(foreach name,PCP_BINADM_DIR PCP_USER PCP_GROUP,-e 's|@$(name)@|$(call pcp_setting,$(name))|') \
		conf/systemd/$(RECORDER_UNIT).in >$(UNIT_DIR)/$(RECORDER_UNIT)
	chmod 644 $(UNIT_DIR)/$(RECORDER_UNIT)

uninstall-unit:
	rm -f $(UNIT_DIR)/$(RECORDER_UNIT)
