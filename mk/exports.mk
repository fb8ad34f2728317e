# The report page and the flame graph are real files, which the assembler puts into analyze.

EXPORT_ASSETS := $(foreach kind,css html js svg,$(call find_files,analyzer/exports,*.$(kind)))
$(BUILD)/obj/analyzer/exports/html.o $(BUILD)/obj/analyzer/exports/flame.o: $(EXPORT_ASSETS)

# Chrome's and Firefox's own readers of their formats, for the tests. Debian packages neither.
$(BUILD)/readers/installed: tests/readers/package.json tests/readers/package-lock.json | $(AFTER_SETUP)
	$(call show,NPM,$(@D)) cp $^ $(@D) && cd $(@D) && \
		npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null && touch $(@F)

test: $(BUILD)/readers/installed

.PHONY: lint-javascript
lint: lint-javascript

# Debian's eslint keeps its modules where only Debian's build of Node.js looks by itself.
lint-javascript: | $(AFTER_SETUP)
	NODE_PATH=/usr/share/nodejs eslint --format unix --ext .js,.mjs analyzer/exports tests/readers
