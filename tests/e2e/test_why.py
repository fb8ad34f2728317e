"""record --why and the finding: in programs with a planted cause, and in recordings made up."""

import random
import re
import subprocess

import pytest
from harness import PROGRAMS
from live import allow_attaching
from served import MS, US, finding, write, write_calls

LONGEST_FINDING = 500


@pytest.fixture
def tails(compile_once):
    return compile_once("tails.c", "-g")


def why(work, *arguments):
    """The finding, which record must print as analyze does."""
    report = work.tool("record", "--why", *arguments).stderr
    text = work.tool("analyze", "--tail", arguments[0]).stdout.split("\n\n")[0]
    assert text in report and len(text) <= LONGEST_FINDING
    assert "idle_along" not in text
    return text


def test_a_lock_leads_to_what_its_holder_does(work, tails):
    assert re.search(r"a wait for table_lock, while thread keep_house \(\d+\) sleeps in "
                     r"retry_later \(tails.c:\d+\)", why(work, "serve", "--", tails, "lock"))


def test_an_inlined_lambda_is_named_for_the_function_that_declares_it(work):
    text = why(work, "serve", "--", work.compile("lambda_holder.cpp", "-g"))
    assert re.search(r"sleeps in Cache::start_pruning::lambda \(lambda_holder.cpp:\d+\)", text)


def test_a_procedure_of_a_fortran_module_is_found_by_its_plain_name(work):
    program = work.compile("tails.c", "-Dserve=__mesh_MOD_advance", "-Dretry_later=__io_MOD_retry")
    text = why(work, "advance", "--", program, "lock")
    assert text.startswith("Slow calls of mesh::advance take") and "sleeps in io::retry" in text


def test_a_command_is_named_with_the_shell_that_starts_it(work, tails):
    work.machine.require_kernel("exec")
    text = why(work, "serve", "--", tails, "command")
    assert re.search(r"a wait for a process's end in run_hook.*(sleep start|process sleep)", text)


def test_a_containers_rare_work_is_named_among_its_inlined_functions(work):
    work.run("rustc", "-O", "-g", PROGRAMS / "rehashing.rs")
    text = why(work, "serve", "--", "./rehashing")
    assert "reserve_rehash" in text or "a wait for a CPU" in text


def test_a_single_stall_and_a_hump_are_told_apart(work, tails):
    stall, hump = why(work, "serve", "--", tails, "sleeps").split(" Another ")[:2]
    assert stall.startswith("One slow call of serve takes ") and "a sleep in resolve_name" in stall
    assert "a sleep in retry_later" in hump and "resolve_name" not in hump


# On a loaded machine, computing is mostly a wait for a CPU, and the finding says so.
@pytest.mark.parametrize("mode, cause", [
    ("faults", r"page faults and computing in touch_pages.*, with about [\d,]+ page faults"),
    ("inlined", r"computing in rescan \(tails.c:\d+\)"),
    ("tail-call", r"computing in store( >|, mostly in) \w*memset"),
    ("plugin", r"load_plugin \(tails.c:\d+\) > dlopen")])
def test_time_on_the_cpu_has_its_kind_and_place(work, tails, mode, cause):
    text = why(work, "serve", "--", tails, mode)
    assert re.search(cause, text) or re.search(r"(8\d|9\d|100)% [a-z ]+ a wait for a CPU", text)
    assert " in parse" not in text


def test_a_thread_that_polls_is_set_beside_the_one_that_it_waits_for(work, tails):
    text = why(work, "serve", "--", tails, "polls")
    assert re.search(r"repeated sleeps in await_flush.* As a correlation only: thread "
                     r"flush_on_request \(\d+\) runs flush_(batch|on_request)", text) or (
        "a wait for a CPU" in text)


def test_a_thread_that_spins_is_set_beside_one_that_sleeps(work, tails):
    text = why(work, "serve", "--", tails, "yields")
    assert re.search(r"spinning in await_flush.* As a correlation only: .* sleeps in retry_later",
                     text) or "a wait for a CPU" in text


def test_pages_from_disk_are_charged_to_the_function_that_touched_them(work, tails):
    text = why(work, "serve", "--", tails, "disk")
    assert "page faults that read from disk, in read_records" in text or "a wait for a CPU" in text
    assert " in parse" not in text
    assert "from disk in" not in work.tool("analyze", "--slowest", "9").stdout


def test_ordinary_work_is_not_laid_to_a_thread_that_runs_beside_it(work, tails):
    text = why(work, "serve", "--", tails, "bystander")
    assert "correlation" not in text
    assert "computing in compact" in text or "a wait for a CPU" in text


def test_exceptions_are_found_among_calls_that_samples_made_slow(work):
    text = why(work, "serve", "--", work.compile("throwing.cpp", "-g"))
    assert "throwing exceptions in parse_header" in text or "a wait for a CPU" in text
    assert "render" not in text


def test_data_that_the_kernel_holds_back_is_no_wait_for_a_cpu(work):
    text = why(work, "serve", "--", work.compile("held_back.c", "-g"))
    # On a loaded machine the writes may come before the peer waits, and then have no link to it.
    assert re.search(r"while thread answer \(\d+\) waits for (data that was sent|tcp)", text)


def test_the_budget_spares_the_function_that_auto_will_take(work):
    report = work.tool("record", "--why", "auto", "--", work.compile("hot_request.c")).stderr
    assert "took serve," in report
    status = {row["function"]: row["status"] for row in work.table("--hooks")}
    assert status["serve"] == "patched" and "throttled" in status.values()


def test_the_budget_counts_the_time_of_long_values(work):
    work.tool("record", "--budget", "5%", "-e", "^pass_on$", "--",
              work.compile("long_values.c", "-g"))
    status = {row["function"]: row["status"] for row in work.table("--hooks")}
    assert status["pass_on"] == "throttled"


def test_auto_takes_a_function_without_a_name_in_a_stripped_program(work):
    program = work.compile("tails.c", "-s")
    report = work.tool("record", "--why", "auto", "--", program, "lock").stderr
    assert re.search(r"took tails\S*\+0x\w+,.*a wait for a lock", report, re.DOTALL)
    assert "not traced" not in report


def test_a_function_with_no_call_or_one_is_told_plainly(work, tails):
    report = work.tool("record", "--why", "compact", "--", tails, "nothing").stderr
    assert report.strip() == "analyze: the recording has no call of 'compact'"
    write(work, [(5 * MS,)])
    assert finding(work).startswith("serve has one call, too few to compare.")


def test_auto_takes_the_outermost_function_that_does_not_wait_for_input(work, tails):
    report = work.tool("record", "--why", "auto", "--", tails, "sleeps").stderr
    assert "took serve, the outermost" in report and "a sleep in resolve_name" in report
    assert "100% of them had is_rare = 1" in report


def test_auto_does_not_take_a_wait_for_a_helper_as_one_for_input(work):
    program = work.compile("tails.c")  # without debug information, which auto must not need
    report = work.tool("record", "--why", "auto", "--", program, "helper").stderr
    assert "took serve," in report and "symbol:" not in report


def test_auto_looks_first_at_a_running_process(work, tails):
    work.machine.require_kernel("exec")
    with subprocess.Popen([tails, "forever", "sleeps"], preexec_fn=allow_attaching) as server:
        try:
            report = work.tool("record", "-p", server.pid, "-d", "1s", "--why", "auto").stderr
        finally:
            server.kill()
    assert "took serve, the outermost" in report and "a sleep in retry_later" in report
    assert "recorded with --keep" in work.tool("analyze", "--tail", "serve").stderr


def test_wrong_usage_is_named(work, tails):
    for words, status, message in [
            (["servex"], 1, "no function matches 'servex'"),
            ([""], 2, "needs the name of a function"),
            (["serve", "--format", "stats"], 2, "--why needs single calls"),
            (["serve", "-n", "3"], 2, "prints no table")]:
        assert message in work.tool("record", "--why", *words, "--", tails, status=status).stderr


def test_shares_are_of_the_extra_time(work):
    write(work, ([(10 * US, 5 * US)] * 99 + [(10 * MS + 10 * US, 7 * MS + 5 * US)]) * 10)
    assert finding(work) == (
        "Slow calls of serve take 10.0 ms instead of 10.0 us (10 of 1,000). 70% of the extra time "
        "is spent in parse. 30% is spent in its own code.")


def test_usual_code_that_is_a_little_slower_is_not_told_beside_the_cause(work):
    write(work, ([(310 * US, 300 * US)] * 99 + [(710 * US, 400 * US)]) * 10)
    assert finding(work).endswith("75% of the extra time is spent in its own code.")


def test_nested_callees_are_one_chain(work):
    calls = [("serve", 10 * US * i, 10 * US * i + US) for i in range(500)]
    calls += [("parse", 10 * MS + 2, 59 * MS), ("loop", 10 * MS + 1, 60 * MS - 1),
              ("serve", 10 * MS, 60 * MS)]
    write_calls(work, calls)
    assert finding(work).endswith("98% of the extra time is spent in loop > parse.")


def test_a_rare_function_keeps_the_time_of_all_its_callees(work):
    calls = [("serve", 10 * US * i, 10 * US * i + US) for i in range(500)]
    calls += [("parse", 11 * MS, 81 * MS), ("loop", 10 * MS + 1, 110 * MS - 1),
              ("serve", 10 * MS, 110 * MS)]
    write_calls(work, calls)
    assert finding(work).endswith("100% of the extra time is spent in loop, mostly in parse.")


def test_a_function_without_a_name_is_told_by_what_it_calls(work):
    calls = [("serve", 10 * US * i, 10 * US * i + US) for i in range(500)]
    calls += [("parse", 11 * MS, 41 * MS), ("app+0x1230", 10 * MS + 1, 110 * MS - 1),
              ("serve", 10 * MS, 110 * MS)]
    write_calls(work, calls)
    assert finding(work).endswith("is spent in app+0x1230, a caller of parse.")


def test_a_later_hump_of_scattered_jitter_is_not_told(work):
    write(work, [(100 * US, 5 * US)] * 2865 + [(230 * US, 70 * US)] * 105 + [(3 * MS, 5 * US)] * 30)
    assert "(30 of 3,000)" in finding(work) and "230 us" not in finding(work)


def test_time_in_many_small_callees_is_not_taken_for_noise(work):
    calls = [("serve", 10 * US * i, 10 * US * i + US) for i in range(500)]
    calls += [(f"check_{i}", (10 + i) * MS, (11 + i) * MS + (i == 29) * MS) for i in range(30)]
    write_calls(work, [*calls, ("serve", 10 * MS - 1, 41 * MS + 1)])
    assert finding(work).endswith("100% of the extra time is spent in many functions, none with "
                                  "much of it; the largest is check_29.")


def test_a_call_that_encloses_all_others_is_not_one_of_them(work):
    calls = [("serve", 10 * US * i, 10 * US * i + US) for i in range(1, 500)]
    calls += [("parse", 10 * MS + 1, 12 * MS - 1), ("serve", 10 * MS, 12 * MS),
              ("serve", 0, 900 * MS)]
    write_calls(work, calls)
    assert finding(work) == ("One slow call of serve takes 2.00 ms instead of 1.00 us (1 of 501). "
                             "100% of the extra time is spent in parse.")


@pytest.mark.parametrize("spell, trait", [
    (lambda i, size: f"[{i},...+{size - 1}]", "arg1.size >= 300"),
    (lambda i, size: f'"{i:0{size}}"', "arg1 of 300 bytes or more")], ids=["array", "text"])
def test_the_size_of_an_argument_is_a_trait(work, spell, trait):
    write_calls(work, [("serve", MS * i, MS * i + (500 * US if i % 50 == 0 else US),
                        "void 1 " + spell(i, 300 + i if i % 50 == 0 else 5)) for i in range(1000)])
    assert f"100% of them had {trait}, against 0%" in finding(work)


def test_a_hump_is_taken_whole_however_many_calls_it_has(work):
    write(work, [(MS + i, MS - US) if i % 10 < 3 else (2 * US, US) for i in range(1000)])
    assert "instead of 2.00 us (300 of 1,000)" in finding(work)


def test_calls_that_are_a_little_slower_in_the_usual_code_are_no_second_hump(work):
    write(work, [(115 * US, 110 * US)] * 840 + [(190 * US, 185 * US)] * 150
          + [(6 * MS, 110 * US)] * 10)
    assert "(10 of 1,000). 100% of the extra time is spent in its own code." in finding(work)
    assert "190 us" not in finding(work)


def test_six_calls_in_sixty_thousand_are_found_among_noise(work):
    chance = random.Random(1)
    requests = [(2 * US + int(chance.expovariate(1 / 300)), US) for _ in range(59994)]
    for index in range(5000, 60000, 10000):
        requests.insert(index, (40 * MS, 40 * MS - US))
    write(work, requests)
    assert re.fullmatch(r"Slow calls of serve take 40.0 ms instead of 2.2\d us \(6 of 60,000\). "
                        r"100% of the extra time is spent in parse.", finding(work))


@pytest.mark.parametrize("draw", [lambda chance: chance.uniform(100, 900),
                                  lambda chance: chance.gauss(500, 10)], ids=["wide", "narrow"])
def test_without_a_tail_there_is_no_culprit(work, draw):
    chance = random.Random(2)
    write(work, [(ns, ns - 50) for ns in (int(draw(chance) * US) for _ in range(3000))])
    assert finding(work).startswith("No call of serve stands out from the typical ")


def test_a_lone_call_with_a_pause_of_ours_is_not_laid_to_the_program(work):
    calls = [("serve", US * 500 * i, US * (500 * i + 300)) for i in range(1, 500)]
    write_calls(work, [("parse", 1, 100 * US), f"6 {200 * US} {70 * US}\n", ("serve", 0, 490 * US),
                       *calls])
    assert "That is our doing" in finding(work) and "parse" not in finding(work)


def test_interrupts_blame_no_bystander(work):
    write(work, [(200 * US, 190 * US)] * 2970 + [(400 * US, 390 * US)] * 30)
    assert "no clear cause" in finding(work) and "parse" not in finding(work)


def test_slow_overrides_the_slow_calls_but_not_the_typical_ones(work):
    write(work, [(2 * US,)] * 900 + [(MS, MS - US)] * 99 + [(900 * MS,)])
    for rule in "5ms", "0.1%":
        assert finding(work, "--slow", rule) == (
            "One slow call of serve takes 900 ms instead of 2.00 us (1 of 1,000). 100% of the "
            "extra time is spent in its own code.")
    assert "instead of 2.00 us (100 of 1,000)" in finding(work, "--slow", "500us")
    assert finding(work, "--slow", "1s").startswith("No call of serve takes 1.00 s or more")
    for wrong in "5", "0%", "fast":
        done = work.tool("analyze", "--tail", "serve", "--slow", wrong, status=2)
        assert "--slow needs a time" in done.stderr
