// Source names for the symbols of C++, gfortran and Rust, in both its schemes. Safe to call from
// several threads. Free the results with g_free.
#pragma once

// "ns::f(int)", or NULL if `symbol` is not a mangled name or is longer than 64 KiB, or if the
// result would be longer than 1 MiB.
char *demangle(const char *symbol);
// "ns::f": the same without parameters and return type, as all overloads share it.
char *demangle_name_only(const char *symbol);
// What `demangle` gives, or else a copy of `symbol`.
char *demangle_or_copy(const char *symbol);
