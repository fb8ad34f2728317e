// gfortran's symbols for the procedures of modules, which libiberty does not demangle.
#pragma once

// "mesh::refine" for `__mesh_MOD_refine`, as gdb spells it. A suffix becomes a note, as in C++:
// "mesh::refine [clone .isra.0]". NULL for any other symbol, and without memory. The caller frees
// it.
char *fortran_demangle(const char *symbol);
