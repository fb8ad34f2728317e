// Numbers for people to read. Free the results with g_free.
#pragma once

#include <stdint.h>

// Three significant digits: "87 ns", "1.25 us", "200 ms", "12.0 s", "20.0 min", "24.0 h".
char *units_duration(double ns);
// "512 B", "1.50 KiB", "2.00 GiB".
char *units_size(double bytes);
// "1,234,567".
char *units_count(uint64_t count);
// "" or "s", for "%zu function%s".
const char *units_plural(uint64_t count);
