SCRIPTS += $(wildcard conf/hooks/*-report) conf/hooks/slurm-mail

.PHONY: install-hooks
install: install-hooks

install-hooks:
	install -d $(PMDA_DIR)
	install -m 755 conf/hooks/*-report conf/hooks/slurm-mail $(PMDA_DIR)
	install -m 644 conf/hooks/lsb.applications $(PMDA_DIR)
