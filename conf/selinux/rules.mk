# The SELinux module is installed beside the agent. Only the rpm loads it.

.PHONY: install-selinux
install: install-selinux

install-selinux:
	install -d $(PMDA_DIR)
	install -m 644 conf/selinux/linux_cgroups.cil $(PMDA_DIR)
