# Plugins for XDMoD's SUPReMM, which a site copies to the host that summarises its jobs.

SUPREMM_FILES = $(patsubst conf/%,%,$(wildcard conf/supremm/*/*.py))

.PHONY: install-supremm lint-supremm
install: install-supremm
lint: lint-supremm

install-supremm:
	for file in $(SUPREMM_FILES); do install -D -m 644 conf/$$file $(PMDA_DIR)/$$file || exit; done

# SUPReMM is in no distribution, and has no types of its own.
lint-supremm:
	flake8 --max-line-length 100 conf/supremm
	mypy --strict --ignore-missing-imports --allow-subclassing-any --cache-dir $(BUILD)/mypy \
		$(addprefix conf/,$(SUPREMM_FILES))
