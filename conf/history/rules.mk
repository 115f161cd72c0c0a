# Configuration for Redis, pmproxy, Prometheus and Grafana, which a site copies to where they run.

HISTORY_FILES = $(filter-out %/rules.mk %/redis-sync,$(wildcard conf/history/*))

.PHONY: install-history lint-history
install: install-history
lint: lint-history

install-history:
	install -d $(PMDA_DIR)/history
	install -m 644 $(HISTORY_FILES) $(PMDA_DIR)/history
	install -m 755 conf/history/redis-sync $(PMDA_DIR)/history

lint-history:
	shellcheck conf/history/redis-sync
	luacheck --quiet --std lua51 --read-globals redis ARGV -- conf/history/redis-prune.lua
