"""The tests that may skip, and where. Any other skip or expected failure fails the run."""

import os
import platform
import re
from pathlib import Path

import pytest

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
HAS_YAMA_SCOPE_1 = YAMA.exists() and YAMA.read_text() == "1\n"
HAS_TIME_NAMESPACES = os.path.exists("/proc/self/ns/time")
KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
HAS_SECCOMP_FILTER = "Seccomp:\t2" in Path("/proc/self/status").read_text()
IPV6_ADDRESSES = Path("/proc/net/if_inet6")
HAS_IPV6_LOOPBACK = IPV6_ADDRESSES.exists() and f"{1:032}" in IPV6_ADDRESSES.read_text()
PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")
MAY_LACK_PERF = HAS_SECCOMP_FILTER or not PARANOIA.exists() or int(PARANOIA.read_text()) > 2


def find_cpu_cgroups():
    """The folder in which a cgroup with a CPU quota can be made, or None."""
    old, unified = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"), Path("/sys/fs/cgroup")
    controllers = unified / "cgroup.subtree_control"
    has_unified = controllers.exists() and "cpu" in controllers.read_text().split()
    folder = old.parent if old.exists() else unified if has_unified else None
    return folder if folder and os.access(folder, os.W_OK) else None


CPU_CGROUPS = find_cpu_cgroups()

NEED_PERF = ["test_samples.py::test_threads_shorter_than_a_period_are_sampled"]
NEED_A_REAL_KERNEL = [
    "test_api.py::test_cycles_under_a_busy_workload",
    "test_api.py::test_system_calls_go_on_waiting",
    "test_argument_faults.py::test_a_sandbox_that_kills_for_process_vm_readv",
    "test_argument_faults.py::test_having_no_means_to_copy_is_said_once",
    "test_argument_faults.py::test_no_descriptor_is_needed",
    "test_argument_faults.py::*[process_vm_readv refused*]",
    "test_arguments.py::test_sqlite_statements_are_recorded_whole",
    "test_branches.py::test_a_ring_drops_the_oldest_samples",
    "test_branches.py::test_a_software_event_goes_through_the_ring_and_the_reader",
    "test_points.py::test_attaching_*",
    "test_points.py::test_debians_*",
    "test_points.py::test_record_*",
    "test_samples.py::test_children_have_their_own_samples_even_if_killed",
    "test_samples.py::test_samples_halts_and_setuid_share_one_signal",
    "test_samples.py::test_symbol_hot_takes_*",
    "test_samples.py::test_timers_take_over_where_perf_is_forbidden",
    "test_waits_recorded.py::test_a_wait_that_*",
    "test_waits_recorded.py::test_every_format_has_them[*]",
    "test_waits_recorded.py::test_time_on_the_run_queue_is_the_kernels",
    "test_with_sources.py::test_sampling_takes_only_the_signal_that_libc_reserves",
]


def allowed(machine):
    """Tests as FILE::NAME[PARAMETERS], where only * is special."""
    circumstances = [
        (machine.is_foreign, NEED_A_REAL_KERNEL + NEED_PERF),
        (MAY_LACK_PERF, NEED_PERF),
        (machine.arch != "x86_64", ["test_api.py::test_waits_that_share_an_instruction_go_on[*]"]),
        (not machine.is_foreign,
         ["test_aarch64.py::test_each_architecture_reads_the_others_files"]),
        (not HAS_YAMA_SCOPE_1, ["test_attach.py::test_yama_forbids_it"]),
        (not HAS_IPV6_LOOPBACK, ["test_waits_recorded.py::test_a_wait_over_ipv6[*]"]),
        (not CPU_CGROUPS, ["test_critical_paths.py::test_a_cpu_quota_is_named"]),
        (not HAS_TIME_NAMESPACES, ["test_surroundings.py::*_time_namespace*"]),
        (KERNEL < (4, 18), ["test_attach_kernel.py::test_a_restartable_sequence_is_aborted[*]"]),
        (True, ["old_glibc.py::test_conformance[*fork_without_handlers*]"]),
    ]
    return [test for holds, tests in circumstances if holds for test in tests]


def may_skip(item, machine):
    if os.geteuid() != 0 and needs_root.mark in item.iter_markers():
        return True
    name = f"{item.path.name}::{item.name}"
    return any(re.fullmatch(re.escape(test).replace(r"\*", ".*"), name)
               for test in allowed(machine))


def fail(report):
    """Turns the report of a skip into that of a failure."""
    is_expected_failure = vars(report).pop("wasxfail", None) is not None
    reason = "it is expected to fail" if is_expected_failure else report.longrepr[2]
    report.outcome = "failed"
    report.longrepr = f"tests/support/skips.py does not let this test skip here ({reason})"
