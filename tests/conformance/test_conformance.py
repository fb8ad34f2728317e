from conformance_runner import check_case


def test_case(work, case, build_name):
    check_case(work, case, build_name)
