"""The tarball under a real glibc 2.17. `make test-old-glibc` fetches that, and runs this file."""

import os
from pathlib import Path

import pytest

PROGRAM = r"""
    #include <dlfcn.h>
    #include <gnu/libc-version.h>
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    __attribute__((noipa)) void *work(void *argument) { return argument; }
    #ifdef THREADS
    #include <pthread.h>
    #endif
    int main(void)
    {
    #ifdef THREADS
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    #else
        work(NULL);
    #endif
        if (fork() == 0)
            return work(NULL) != NULL;
        wait(NULL);
        long (*round_down)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "lrint");
        printf("%s %ld\n", gnu_get_libc_version(), round_down(2.25));
    }
"""


def build_for_old_glibc(work, source, *flags):
    """Also unpacks the tarball."""
    [sysroot] = Path(os.environ["OLD_GLIBC"]).glob("*/sysroot")
    [loader] = sysroot.glob("lib64/ld-linux*")
    [tarball] = work.build.glob(f"librecord-*-{os.uname().machine}.tar.gz")
    work.run("tar", "xf", tarball, "--strip-components=1")
    work.run("gcc", "-O2", "-g", work.write("app.c", source), "-o", "app", *flags,
             f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64",
             f"-L{sysroot}/lib64", f"-Wl,--dynamic-linker={loader},--disable-new-dtags",
             f"-Wl,-rpath={sysroot}/lib64")


@pytest.mark.parametrize("flags", [["-DTHREADS", "-pthread"], []])
def test_main_job(work, flags):
    build_for_old_glibc(work, PROGRAM, *flags, "-ldl")
    done = work.run("./record", "-e", "^work$", "-c", work.write("more.conf", "lrint\n"), "./app")
    assert done.stdout == "2.17 2\n"
    assert work.counts() == {"work": 2, "lrint": 1, "fork": 1} | (
        {"pthread_create": 1} if flags else {})
    assert "\nwork " in done.stderr and "librecord:" not in done.stderr


def test_a_program_with_libc_alone(work):
    build_for_old_glibc(work, "__attribute__((noipa)) int f(int x) { return x * 77; }"
                              "int main(void) { return f(0); }")
    work.run("./record", "-e", "^f$", "./app")
    assert work.counts() == {"f": 1}
