# Not in the folder from which bash loads on demand: there the name "pcp" is taken by PCP's file.
COMPLETION = $(DESTDIR)$(call pcp_setting,PCP_ETC_DIR)/bash_completion.d/pcp-jobs
SCRIPTS += conf/bash/pcp-jobs

.PHONY: install-completion uninstall-completion
install: install-completion
uninstall: uninstall-completion

install-completion:
	install -D -m 644 conf/bash/pcp-jobs $(COMPLETION)

uninstall-completion:
	rm -f $(COMPLETION)
