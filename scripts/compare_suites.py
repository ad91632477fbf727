#!/usr/bin/env python3
"""Runs an outside test suite plain and with backedge, and lists what backedge broke.

    scripts/compare_suites.py cpython FOLDER [test_dict test_iter ...]
    scripts/compare_suites.py pytest FOLDER [tests/test_more.py ...]

For `cpython`, FOLDER holds CPython's `test` package. For `pytest`, it is a package's unpacked
source. Each module runs in a process of its own, so a crash or a hang costs that module only. Plain
results are cached. The exit status is 1 if there is a new failure, crash or hang.
"""

import argparse
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from xml.etree import ElementTree

TIERS = {
    "default": {"BACKEDGE": "jit"},
    "eager": {"BACKEDGE": "jit", "BACKEDGE_THRESHOLD": "2"},
}

# Modules of CPython's suite that open sockets or look up host names. Its optional resources, the
# network among them, are never switched on.
NETWORKING = """
    test_asyncio* test_docxmlrpc test_email* test_epoll test_external_inspection test_ftplib
    test_httplib test_httpservers test_idle test_imaplib test_kqueue test_logging
    test_multiprocessing_* test_poplib test_pydoc* test_remote_pdb test_robotparser test_selectors
    test_smtp* test_socket* test_ssl test_support test_syslog test_timeout test_urllib*
    test_uuid test_webbrowser test_wsgiref test_xmlrpc
""".split()


@dataclass(frozen=True)
class CPythonSuite:
    folder: Path

    def modules(self) -> list[str]:
        return sorted(path.stem for path in (self.folder / "test").glob("test_*"))

    def arguments(self, module: str, xml: Path) -> list[str]:
        return [
            "-m",
            "test",
            "--randseed=1",
            f"--tempdir={xml.parent}",
            f"--junit-xml={xml}",
            module,
        ]

    def uses_network(self, module: str) -> bool:
        return matches(module.removeprefix("test."), NETWORKING)


@dataclass(frozen=True)
class PytestSuite:
    folder: Path

    def modules(self) -> list[str]:
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("test_*.py"))

    def arguments(self, module: str, xml: Path) -> list[str]:
        return ["-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={xml}", module]

    def uses_network(self, module: str) -> bool:
        return False


SUITES: dict[str, type[CPythonSuite | PytestSuite]] = {
    "cpython": CPythonSuite,
    "pytest": PytestSuite,
}


@dataclass(frozen=True)
class Result:
    passed: list[str]
    failed: list[str]
    #: The exit status, or None for a hang.
    status: int | None
    seconds: float
    compiled: int

    @property
    def death(self) -> str | None:
        if self.status is None:
            return "hang"
        return f"crash ({signal.strsignal(-self.status)})" if self.status < 0 else None


def matches(name: str, patterns: list[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def read_junit(xml: Path) -> tuple[list[str], list[str]]:
    """The tests that passed and those that failed. A process that died has left neither."""
    passed, failed = set(), set()
    with suppress(FileNotFoundError, ElementTree.ParseError):
        for case in ElementTree.parse(xml).iter("testcase"):
            name = ".".join(filter(None, (case.get("classname"), case.get("name"))))
            verdicts = {child.tag for child in case}
            if verdicts & {"failure", "error"}:
                failed.add(name)
            elif "skipped" not in verdicts:
                passed.add(name)
    return sorted(passed - failed), sorted(failed)


def regressions(plain: Result, got: Result, known: list[str]) -> list[str]:
    if got.death:
        return [got.death]
    new = sorted(set(got.failed) - set(plain.failed))
    lost = sorted(set(plain.passed) - set(got.passed) - set(got.failed))
    found = [f"failed {name}" for name in new if not matches(name, known)]
    if lost := [name for name in lost if not matches(name, known)]:
        found.append(f"{len(lost)} tests were not run, such as {lost[0]}")
    if got.status not in (0, plain.status) and not new and not lost:
        found.append(f"exit status {got.status}")
    return found


def wait_or_kill(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    """Also ends whatever the process left behind in its session."""
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        # The fault handler answers this with the stack of each thread.
        process.send_signal(signal.SIGABRT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        return None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


class Comparison:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.suite = SUITES[options.kind](options.folder.resolve())
        self.python = os.path.abspath(shutil.which(options.python) or options.python)
        version = subprocess.check_output([self.python, "-VV"], text=True)
        key = hashlib.sha256(f"{self.python} {version} {self.suite}".encode()).hexdigest()[:8]
        self.out: Path = options.out / f"{self.suite.folder.name}-{key}"
        self.out.mkdir(parents=True, exist_ok=True)
        lines = options.known.read_text().splitlines() if options.known else []
        self.known = [line.partition("#")[0].strip() for line in lines]

    def file(self, module: str, suffix: str) -> Path:
        return self.out / f"{module.replace('/', '.')}.{suffix}"

    def run(self, module: str, tier: str, limit: float) -> Result:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("BACKEDGE")}
        path = os.pathsep.join(filter(None, (str(self.suite.folder), os.getenv("PYTHONPATH"))))
        environment |= {"PYTHONPATH": path, "PYTHONHASHSEED": "0"}
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
            self.file(module, f"{tier}.log").open("wb") as log,
        ):
            if tier in TIERS:
                environment |= TIERS[tier] | {"BACKEDGE_REPORT": f"{scratch}/report-{{pid}}.json"}
            xml = Path(scratch, "junit.xml")
            start = time.monotonic()
            with subprocess.Popen(
                [self.python, *self.suite.arguments(module, xml)],
                cwd=self.suite.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as process:
                status = wait_or_kill(process, limit)
            compiled = 0
            with suppress(FileNotFoundError, json.JSONDecodeError):
                report = json.loads(Path(scratch, f"report-{process.pid}.json").read_text())
                compiled = report["totals"]["compiled"]
            return Result(*read_junit(xml), status, time.monotonic() - start, compiled)

    def plain(self, module: str, fresh: bool) -> Result:
        cache = self.file(module, "plain.json")
        if cache.exists() and not fresh:
            return Result(**json.loads(cache.read_text()))
        result = self.run(module, "plain", self.options.limit)
        if not result.death:
            cache.write_text(json.dumps(asdict(result)))
        return result

    def compare(self, module: str) -> tuple[int, list[str]]:
        """Prints one line, and returns the number of tests that pass plain and what went wrong."""
        plain = self.plain(module, self.options.fresh)
        if plain.death or not plain.passed:
            print(f"{module}: not compared, {plain.death or 'nothing passes'} in plain CPython")
            return 0, []
        summary = [f"{module}: {len(plain.passed)} pass plain in {plain.seconds:.1f} s"]
        problems = []
        for tier in self.options.tiers:
            got = self.run(module, tier, max(self.options.limit, 10 * plain.seconds))
            found = regressions(plain, got, self.known)
            if found and not got.death:
                # The cached run may be stale, or the test may fail now and then by itself.
                again = regressions(self.plain(module, fresh=True), got, self.known)
                found = [problem for problem in found if problem in again]
            found = [problem for problem in found if not matches(module, self.known)]
            problems += [f"{module} [{tier}]: {problem}" for problem in found]
            verdict = got.death or (f"{len(found)} NEW" if found else "same")
            summary.append(f"{tier} {verdict}, {got.seconds:.1f} s, {got.compiled} compiled")
        print("; ".join(summary), flush=True)
        return len(plain.passed), problems


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("kind", choices=SUITES)
    add("folder", type=Path)
    add("modules", nargs="*", help="default: all of them")
    add("--python", default=sys.executable, help="an interpreter with backedge installed")
    add("--tiers", nargs="*", choices=TIERS, default=list(TIERS), help="none: only fill the cache")
    add("--jobs", type=int, default=1, help="modules run at once")
    add("--limit", type=float, default=300, help="seconds after which a module has hung")
    add("--out", type=Path, default=Path("target/suites"), help="folder for logs and the cache")
    add("--fresh", action="store_true", help="ignore cached plain results")
    add("--known", type=Path, help="tests or modules that may differ: `PATTERN  # reason` lines")
    add("--network", action="store_true", help="also run CPython's networking modules")
    return parser.parse_intermixed_args()


def main() -> int:
    options = parse_options()
    comparison = Comparison(options)
    modules = options.modules or comparison.suite.modules()
    if not options.network and (left_out := list(filter(comparison.suite.uses_network, modules))):
        print("left out, as they use the network:", *left_out)
        modules = [module for module in modules if module not in left_out]
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(comparison.compare, modules))
    tests = sum(count for count, _ in results)
    problems = [problem for _, found in results for problem in found]
    print("", *problems, f"logs are in {comparison.out}", sep="\n")
    print(f"{len(problems)} new failures, crashes and hangs in {tests} tests")
    return 1 if problems or not tests else 0


if __name__ == "__main__":
    sys.exit(main())
