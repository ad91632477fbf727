"""`backedge compare`."""

import shlex
import statistics
import sys
from html.parser import HTMLParser

import pytest

PRINT_TIER = "import os; print('first'); print(os.environ['BACKEDGE'])"


@pytest.fixture
def compare(shell):
    return lambda *arguments, runs=2: shell.backedge("compare", "--runs", str(runs), *arguments)


def test_the_table_and_the_json(shell, compare):
    script = shell.script("import sys; print(hot(), set(sys.argv))")
    result = compare("--json", "out.json", script, "--runs", "x", runs=3)
    assert (result.returncode, result.stderr) == (0, "")
    for text in "median", "spread", "speed-up", "compile time", "peak memory", "status agree":
        assert text in result.stdout

    (program,) = shell.json("out.json")["programs"]
    assert program["name"] == "script.py --runs x"
    plain, interp, jit = program["timings"]
    assert [timing["runner"] for timing in (plain, interp, jit)] == ["cpython", "interp", "jit"]
    assert len(jit["seconds"]) == 3
    assert jit["median"] == statistics.median(jit["seconds"])
    assert jit["speedup"] == pytest.approx(plain["median"] / jit["median"])
    assert jit["compiled"] > 0 == interp["compiled"]
    assert jit["peak_bytes"] > 1_000_000
    assert program["loops"][0]["source"] == "for i in range(n):"


def test_runs_are_interleaved(shell, compare):
    compare("-c", "import os; print(os.environ['BACKEDGE'], file=open('log', 'a'))")
    assert (shell.folder / "log").read_text().split() == ["off", "interp", "jit"] * 2


@pytest.mark.parametrize("runs", [1, 2])
def test_the_first_difference_in_output_fails(compare, runs):
    result = compare("-c", PRINT_TIER, runs=runs)
    assert result.returncode == 1
    assert (
        'interp differs from plain CPython: output line 2 is "interp", not "off"' in result.stderr
    )


def test_a_difference_in_status_fails(compare):
    result = compare("-c", "import os; assert os.environ['BACKEDGE'] != 'jit', 'oops'")
    assert result.returncode == 1
    assert "jit differs from plain CPython: exit status is 1, not 0" in result.stderr
    assert "AssertionError: oops" in result.stderr


@pytest.mark.parametrize("runs", [1, 2])
def test_output_that_varies_by_itself_blames_nobody(compare, runs):
    result = compare("-c", "import os; print(os.urandom(16).hex())", runs=runs)
    assert result.returncode == 0
    assert "varies between plain runs" in result.stdout
    assert "differs" not in result.stdout


@pytest.mark.parametrize("source", [None, "def (", "print('so far'); raise SystemExit(5)", "1/0"])
def test_a_failing_script_gives_pythons_message_and_status(shell, compare, source):
    if source:
        shell.write("bad.py", source)
    expected, result = shell.python("bad.py"), compare("bad.py")
    assert (result.returncode, result.stdout) == (expected.returncode, expected.stdout)
    assert result.stderr.startswith(expected.stderr)


def test_another_interpreter_and_standard_input(shell, compare):
    shell.write("in.txt", "word\n")
    peer = f"optimised={shlex.quote(sys.executable)} -O"
    result = compare("--with", peer, "--stdin", "in.txt", "-c", "print(input(), __debug__)")
    assert result.returncode == 1
    assert 'optimised differs from plain CPython: output line 1 is "word False"' in result.stderr


def test_a_folder(shell, compare):
    for name in "b.py", "deep/a.py", "_helper.py", ".venv/c.py", "notes.txt":
        shell.write(f"all/{name}", "import sys; assert sys.argv[1:] == ['7']")
    shell.write("all/a.py", "raise SystemExit(4)")
    result = compare("--json", "out.json", "all", "7", runs=1)
    assert result.returncode == 4
    assert "geometric mean" in result.stdout
    outcomes = {p["name"]: p["failed_with"] for p in shell.json("out.json")["programs"]}
    assert outcomes == {"all/a.py 7": 4, "all/b.py 7": None, "all/deep/a.py 7": None}


def test_a_script_as_people_save_it(shell, compare, saved_script):
    assert compare("--json", "out.json", saved_script, runs=1).returncode == 0
    loop = shell.json("out.json")["programs"][0]["loops"][0]
    assert loop["place"] == f"{saved_script}:3"
    assert loop["source"].endswith("# café")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_keeps_text_as_text(shell, compare):
    name, line, peer = "all/<u a='&'>.py", "for i in range(1_000_000): pass  # <u>&amp;", '"><u>'
    shell.write(name, line)
    shell.write("all/other.py", "import os; print('<u>', os.environ['BACKEDGE'])")
    peer_option = f"--with={peer}={shlex.quote(sys.executable)}"
    compare("--html", "out.html", peer_option, "all", runs=1)
    page = Page((shell.folder / "out.html").read_text())
    assert {"svg", "rect"} <= page.tags
    assert not {"u", "script", "link", "img"} & page.tags
    assert not {"src", "href"} & page.attributes
    for text in name, line, peer, '"<u> interp"':
        assert text in page.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--with", "pypy", "-c", ""], "expected NAME=COMMAND"),
        (["--with", "jit=python", "-c", ""], "the name jit is taken"),
        (["--with", "x=/no/such/python", "-c", ""], 'cannot run "/no/such/python"'),
        (["--html", "absent/out.html", "-c", ""], "cannot write absent/out.html"),
        (["--stdin", "absent.txt", "-c", ""], "cannot read absent.txt"),
        (["."], "there are no .py files in ."),
    ],
)
def test_bad_input_is_named(compare, arguments, message):
    result = compare(*arguments)
    assert result.returncode != 0
    assert message in result.stderr
