# The recorder's service, the import's timer, and the socket through which users read a private
# ledger. They are installed, but neither enabled nor started.

UNIT_DIR = $(DESTDIR)$(or $(PCP_SYSTEMDUNIT_DIR),\
	$(shell sed -n 's/^PCP_SYSTEMDUNIT_DIR=//p' $(PCP_CONF)),/usr/lib/systemd/system)
UNITS = pcp-jobs-record.service pcp-jobs-import.service pcp-jobs-import.timer \
	pcp-jobs-serve.socket pcp-jobs-serve@.service

.PHONY: install-unit uninstall-unit
install: install-unit
uninstall: uninstall-unit

install-unit:
	install -d $(UNIT_DIR)
	set -e; for unit in $(UNITS); do \
		sed $(foreach name,PCP_BINADM_DIR PCP_RUN_DIR PCP_USER PCP_GROUP,\
			-e 's|@$(name)@|$(call pcp_setting,$(name))|') \
			conf/systemd/$$unit.in >$(UNIT_DIR)/$$unit; \
		chmod 644 $(UNIT_DIR)/$$unit; \
	done

uninstall-unit:
	rm -f $(addprefix $(UNIT_DIR)/,$(UNITS))
