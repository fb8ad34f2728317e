# Each tests/fuzz/fuzz_TOPIC.c is a libFuzzer target, seeded from tests/fuzz/seeds/TOPIC/. What it
# learns is kept in build/fuzz/corpus/, and an input that fails is written to build/fuzz/.

FUZZ_SECONDS ?= 30
FUZZ_TOPICS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_CFLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

.PHONY: fuzz
fuzz: | $(AFTER_SETUP) ## Fuzz the parsers and planners, each for FUZZ_SECONDS; FUZZ_TOPICS picks some
	@$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(FUZZ_CFLAGS)' $(FUZZ_TOPICS:%=run-fuzzer-%)

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(BUILD)/obj/testable.a $(COMMAND_ARCHIVES) \
		$(BUILD)/obj/common.a
	$(link_command) -fsanitize=fuzzer

run-fuzzer-%: $(BUILD)/fuzz_%
	$(call show,FUZZ,$*) mkdir -p $(BUILD)/corpus/$* && G_SLICE=always-malloc $< \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$(BUILD)/$*- \
		$(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$* $(BUILD)/seeds/$*) >$(BUILD)/$*.log 2>&1 || \
		{ tail -n 60 $(BUILD)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"

# ELF seeds are compiled, so that no binaries are kept with the sources.
run-fuzzer-elf: $(BUILD)/seeds/elf/x86_64.so $(BUILD)/seeds/elf/aarch64.so

$(BUILD)/seeds/elf/%.so: tests/programs/elf_sample.c tests/programs/elf_sample.map
	$(call show,CC,$@) $*-linux-gnu-gcc -O2 -fexceptions -shared -fPIC -o $@ $< \
		-Wl,--version-script,$(word 2,$^),-soname,libsample.so.1,-z,noseparate-code,-z,norelro

# Recording seeds are the starts of the samples' files, joined as fuzz_recording.c takes them.
run-fuzzer-recording: $(addprefix $(BUILD)/seeds/recording/,text-1 binary-1 stats-1)

$(BUILD)/seeds/recording/%: tests/data/recordings/%
	$(call show,SEED) for files in '[rc]*.[0-9]*' hooks.1 ledger.2; do \
		find $< -name "$$files" -exec head -c 2048 {} \; ; printf '<next file>'; done >$@
