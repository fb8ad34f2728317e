# The tests of the aarch64 build that can run under qemu-user, on another CPU.

EMULATED_TESTS := tests/aarch64 tests/conformance \
	$(addprefix tests/e2e/test_,$(addsuffix .py,argument_conventions arguments branches heap patching \
	samples symbol_arguments))
# Emulation is slow, so the conformance cases are left at the builds that differ most.
EMULATED_CHOICE := not (test_case and (-O0 or -Os))

.PHONY: test-aarch64
test-aarch64: all ## Cross-build for aarch64 and test that under qemu-user; T='-k bti' picks some
ifeq ($(HOST_ARCH),aarch64)
	@echo "make test runs these tests natively here"
else
	@$(MAKE) ARCH=aarch64 BUILD=build/aarch64 all
	$(PYTHON) -m pytest -n $(shell nproc) --arch=aarch64 --build=build/aarch64 $(EMULATED_TESTS) \
		-k '$(EMULATED_CHOICE)' $(T)
endif
