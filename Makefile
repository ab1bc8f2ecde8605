PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

SOURCES = $(wildcard $(shell git ls-files --cached --others --exclude-standard))
LUA = $(filter ami/%.lua,$(SOURCES))
PHP = $(filter %.php,$(SOURCES))
SHELL_SCRIPTS = $(sort $(filter %.sh,$(SOURCES)) $(shell git grep --untracked -lIE '^.!/.*[/ ](ba|da)?sh$$' -- ':!*.md' ':!*.py'))
BENCHMARKS = $(basename $(notdir $(wildcard bench/[a-z]*.py)))
# Four run at a time, and the last two take the first places that fall free.
TEST_PARTS := $(addprefix test-,servers wordpress deploys offline stacks oracle)

.PHONY: help setup test-tools demo lint test $(TEST_PARTS) bench bench-smoke lock docs

help: ## List the targets
	@sed -n 's/:.* ## /\t/p' Makefile | grep '^[a-z]'

setup: $(INSTALLED) ## Make .venv and, as root, install what the rehearsal needs
	@.ci/system-packages.sh rehearsal

$(INSTALLED): pyproject.toml requirements.lock
	@.ci/make-venv.sh $(PYTHON)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements.lock -e .
	@touch $@

test-tools: setup
	@.ci/system-packages.sh tests

demo: setup ## Run this repository's own site here, and print its URL
	$(BIN)/tidegate up --detach

# php-fpm disables get_included_files() too, since included-files.php defines it again.
lint: test-tools ## Run every linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(if $(LUA),luacheck --quiet $(LUA))
	@for file in $(PHP); do said=$$(php -n -d disable_functions=get_included_files -l $$file) || { echo "$$said"; exit 1; }; done
	shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_SCRIPTS)

test: lint ## Run the linters and the tests
	@$(MAKE) --no-print-directory --jobs 4 --keep-going --output-sync $(TEST_PARTS)

# The rehearsal's tests often wait, and some watch the clock. So the rest run beside them at a lower priority.
SERVER_TESTS := tests/rehearsal/cache tests/rehearsal/profiles
WORDPRESS_TESTS := tests/rehearsal/wordpress
ORACLE_TESTS := tests/rehearsal/oracle
STACK_TESTS := tests/stacks
REHEARSE := $(BIN)/pytest -m rehearsal --durations 10 -p no:cacheprovider
OFFLINE := nice -n 5 $(BIN)/pytest -m "not rehearsal" -p no:cacheprovider

test-servers:
	$(REHEARSE) $(SERVER_TESTS)

test-wordpress:
	$(REHEARSE) $(WORDPRESS_TESTS)

test-oracle:
	$(REHEARSE) $(ORACLE_TESTS)

test-deploys:
	$(REHEARSE) $(addprefix --ignore=,$(SERVER_TESTS) $(WORDPRESS_TESTS) $(ORACLE_TESTS))

test-offline:
	$(OFFLINE) --ignore=$(STACK_TESTS)

test-stacks:
	$(OFFLINE) $(STACK_TESTS)

bench: test-tools ## Run every benchmark, and fail if any misses its target
	@failed=; for name in $(BENCHMARKS); do \
		echo "== $$name"; $(BIN)/python -m bench.$$name || failed="$$failed $$name"; \
	done; test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

bench-smoke: test-tools ## Run every benchmark at a tiny size, and fail only if one is broken
	@BENCH_SMOKE=1 $(MAKE) --no-print-directory --jobs 3 --keep-going --output-sync $(BENCHMARKS:%=bench/%)

# Side by side only in a smoke run, where they mostly wait for a rehearsal and their figures do not count.
bench/%: bench/%.py
	$(BIN)/python -m bench.$*

lock: ## Rewrite requirements.lock after a change to pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev --output-file requirements.lock

docs: $(INSTALLED) ## Rewrite docs/config.md from the config's model
	$(BIN)/python .ci/config_reference.py docs/config.md
