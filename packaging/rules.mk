# dist, deb and rpm leave what they make in $(BUILD)/packages.

PACKAGE = pcp-pmda-linux-cgroups
RELEASE = linux_cgroups-$(file <VERSION)
PACKAGES = $(abspath $(BUILD))/packages
# PCP keeps its agents' files under /usr, so that /var may be noexec, and links to them.
LIBEXEC_DIR = $(call pcp_setting,PCP_PMDASADM_DIR)/linux_cgroups

.PHONY: dist deb rpm install-packaged
SCRIPTS += packaging/registration packaging/list-sources packaging/debian/postinst \
	packaging/debian/prerm packaging/debian/postrm

dist:
	mkdir -p $(PACKAGES)
	packaging/list-sources >$(PACKAGES)/sources
	tar --null -T $(PACKAGES)/sources --transform 's,^,$(RELEASE)/,S' --owner=0 --group=0 \
		--mode=go=rX -czf $(PACKAGES)/$(RELEASE).tar.gz
	rm $(PACKAGES)/sources

# The variables of this make must not reach the one that the package's rules run.
deb: dist
	rm -rf $(PACKAGES)/$(RELEASE)
	tar -C $(PACKAGES) -xzf $(PACKAGES)/$(RELEASE).tar.gz
	cp -r packaging/debian $(PACKAGES)/$(RELEASE)
	sed -e 's/@VERSION@/$(file <VERSION)/' -e "s/@DATE@/$$(date -R -d "@$${SOURCE_DATE_EPOCH:-$$(date +%s)}")/" \
		packaging/changelog.in >$(PACKAGES)/$(RELEASE)/debian/changelog
	cd $(PACKAGES)/$(RELEASE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD dpkg-buildpackage -b -uc -us
	rm -rf $(PACKAGES)/$(RELEASE)

rpm: dist
	sed 's/@VERSION@/$(file <VERSION)/' packaging/$(PACKAGE).spec.in >$(PACKAGES)/$(PACKAGE).spec
	env -u MAKEFLAGS -u MAKELEVEL -u BUILD rpmbuild -ba $(RPMFLAGS) -D '_topdir $(PACKAGES)/rpmbuild' \
		$(foreach dir,_sourcedir _rpmdir _srcrpmdir,-D '$(dir) $(PACKAGES)') $(PACKAGES)/$(PACKAGE).spec
	rm -rf $(PACKAGES)/rpmbuild

install-packaged: install
	install -m 755 packaging/registration $(PMDA_DIR)
	rm $(PMDA_DIR)/README.md
	install -d $(dir $(DESTDIR)$(LIBEXEC_DIR))
	mv -T $(PMDA_DIR) $(DESTDIR)$(LIBEXEC_DIR)
	install -d $(PMDA_DIR)
	for file in $$(ls $(DESTDIR)$(LIBEXEC_DIR)); do ln -s $(LIBEXEC_DIR)/$$file $(PMDA_DIR) || exit; done
