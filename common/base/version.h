// The release that every program reports. The Makefile reads it from here.
#pragma once

#define LIBRECORD_VERSION "0.1.0"
