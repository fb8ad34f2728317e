"""The cases again, with a prototype for each function: such calls take a path of their own."""

from conformance_runner import check_case


def test_case(work, case):
    check_case(work, case, spelling="long {}(long first, void *second)")
