# Files for PCP's own tools. They wait beside the agent until Install puts them in place.

TOOL_FILES = $(patsubst conf/pcp/%,%,$(wildcard conf/pcp/*/*))

.PHONY: install-tools lint-tools
install: install-tools
lint: lint-tools

install-tools:
	rm -rf $(PMDA_DIR)/tools
	for file in $(TOOL_FILES); do \
		install -D -m 644 conf/pcp/$$file $(PMDA_DIR)/tools/$$file || exit; done
	install -m 644 conf/pcp/tools.sh $(PMDA_DIR)

lint-tools:
	shellcheck conf/pcp/tools.sh
