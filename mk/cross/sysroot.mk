# Where a cross build finds the other CPU's libraries. `make setup ARCH=...`, or the first build,
# unpacks Debian's. SYSROOT=/ takes those of a multiarch installation instead.

OWN_SYSROOT := build/$(ARCH)/sysroot
SYSROOT ?= $(OWN_SYSROOT)
SYSROOT_LIBS := usr/lib/$(ARCH)-linux-gnu

PKG_CONFIG := PKG_CONFIG_LIBDIR=$(SYSROOT)/$(SYSROOT_LIBS)/pkgconfig \
	PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) pkg-config
# The cross compiler would otherwise fall back on the headers of the host.
override CPPFLAGS += -isystem $(SYSROOT)/usr/include
override LDFLAGS += -L$(SYSROOT)/$(SYSROOT_LIBS) -Wl,-rpath-link,$(SYSROOT)/$(SYSROOT_LIBS)

ifeq ($(SYSROOT),$(OWN_SYSROOT))
# Lets an emulator run the commands where they were built.
COMMAND_LDFLAGS := -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/sysroot/$(SYSROOT_LIBS)'

$(SYSROOT)/unpacked: scripts/cross_packages.txt
	$(call show,FETCH,$(SYSROOT)) cmp -s $< $@ || scripts/sysroot.sh $(ARCH) $(SYSROOT)
	@cp $< $@

setup: $(SYSROOT)/unpacked
AFTER_SETUP += $(SYSROOT)/unpacked
endif
