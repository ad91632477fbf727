"""Debuggers, profilers, coverage.py and pytest see what they see without backedge."""

import pytest

# The rare branches are first taken when the loop has long been native.
SUBJECT = """
def weight(i):
    if i == 4500:
        return 100
    return i & 3

def evens(n):
    for i in range(n):
        if i % 2 == 0:
            yield i

def hot(n):
    total = 0
    for i in evens(n):
        total += weight(i)
        if i == 4800:
            total *= 2
        elif i < 0:
            total = None
    return total
"""


@pytest.fixture(autouse=True)
def subject(lab):
    lab.write("subject.py", SUBJECT)


def test_pdb_stops_steps_and_changes_a_variable_in_a_native_loop(lab):
    source = """
        def hot():
            total, x = 0, 0.5
            for i in range(6000):
                total += i
                x += 0.25
                if i == 5000:
                    breakpoint()
            return total, x

        print(hot())
    """
    commands = "p i, total, x\nnext\nnext\nnext\nwhere\n!total = -10**9\ncontinue\n"
    output = lab.script(source, stdin=commands, native=["hot"])
    assert "(5000, 12502500, 1250.75)" in output
    assert "(-994" in output


def test_pdb_breakpoint_is_hit_in_a_function_that_was_inlined(lab):
    source = """
        import subject
        subject.hot(5000)
        breakpoint()
        print(subject.hot(5000))
    """
    commands = "break subject.py:3\ncontinue\np i\nup\np total\nclear 1\ncontinue\n"
    assert "(Pdb) 4500" in lab.script(source, stdin=commands, native=["hot"])


def test_pdb_from_the_command_line_honours_a_conditional_breakpoint(lab):
    lab.write("script.py", "import subject\nprint(subject.hot(5000))")
    commands = "break subject.py:14, i == 4000\ncontinue\np i, total\nclear 1\ncontinue\nquit\n"
    assert "(4000, 2000)" in lab.compare("-m", "pdb", "script.py", stdin=commands)


def test_post_mortem_sees_the_locals_of_every_frame(lab):
    source = """
        import pdb

        def share(total, parts):
            doubled = total * 2.0
            return doubled / parts

        def hot():
            total = 0
            for i in range(6000):
                total += share(i, 5000 - i) > 1

        try:
            hot()
        except ZeroDivisionError as error:
            pdb.post_mortem(error)
    """
    output = lab.script(source, stdin="p doubled, parts\nup\np i, total\nquit\n", native=["hot"])
    assert "(10000.0, 0)" in output
    assert "(5000, 3333)" in output


def test_cprofile_counts_every_call_of_code_that_was_native(lab):
    source = """
        import cProfile, pstats, subject

        subject.hot(5000)
        with cProfile.Profile() as profile:
            subject.hot(5000)
        for (file, _, name), row in sorted(pstats.Stats(profile).stats.items()):
            if file.endswith("subject.py"):
                print(name, row[0], sorted(caller[2] for caller in row[4]))
    """
    assert "weight 2500 ['hot']" in lab.script(source, native=["hot"])


def test_cprofile_started_inside_a_native_loop_counts_the_rest(lab):
    source = """
        import cProfile, pstats
        from subject import weight

        def hot(profile):
            for i in range(6000):
                weight(i)
                if i == 5000:
                    profile.enable()
            profile.disable()

        hot(profile := cProfile.Profile())
        print([row[0] for key, row in pstats.Stats(profile).stats.items() if key[2] == "weight"])
    """
    assert lab.script(source, native=["hot"]) == "[999]\n"


@pytest.mark.parametrize("core", ["ctrace", "sysmon"])
@pytest.mark.parametrize("warm", [False, True], ids=["cold", "already-native"])
def test_coverage_reports_the_same_lines_and_branches(lab, core, warm):
    source = f"""
        import coverage, subject

        if {warm}:
            subject.hot(5000)
        measure = coverage.Coverage(branch=True, include="subject.py", data_file=None)
        with measure.collect():
            subject.hot(5000)
        print(dict(measure.sys_info())["core"])
        print(sorted(measure.get_data().lines(subject.__file__)))
        measure.report(show_missing=True)
    """
    output = lab.script(source, native=["hot"] * warm, COVERAGE_CORE=core)
    assert output.startswith({"ctrace": "CTracer", "sysmon": "SysMonitor"}[core])
    assert "[2, 3, 4, 7, 8, 9, 12, 13, 14, 15, 16, 17, 19]" in output


@pytest.mark.parametrize("core", ["ctrace", "sysmon"])
def test_coverage_from_the_command_line(lab, core):
    lab.write("script.py", "import subject\nprint(subject.hot(5000))")
    lab.compare("-m", "coverage", "run", "-p", "--branch", "script.py", COVERAGE_CORE=core)
    reports = [
        lab.run(["-m", "coverage", "report", "-m", "--no-skip-covered", "--data-file", data], {})
        for data in lab.folder.glob(".coverage.*")
    ]
    assert len(reports) == 2
    assert reports[0] == reports[1]
    assert " 18\n" in reports[0][1]


def test_pytest_explains_a_failure_in_a_native_loop(lab):
    source = """
        import pytest
        from subject import hot, weight

        def test_passes():
            assert hot(5000) == 5100

        def test_raises():
            with pytest.raises(ZeroDivisionError):
                for i in range(6000):
                    1 / (5000 - i)

        def test_fails():
            total = 0
            for i in range(6000):
                total += i
                assert weight(i) < 50
    """
    lab.write("test_subject.py", source)
    arguments = ["-m", "pytest", "-qq", "-rA", "--showlocals", "-p", "no:cacheprovider"]
    output = lab.compare(
        *arguments,
        status=1,
        native=["test_raises", "test_fails"],
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
    )
    assert "where 100 = weight(4500)" in output
    assert output.count("PASSED") == 2
