"""Threads, asyncio, child processes and Ctrl-C."""

import signal
import time

import pytest

from .harness import JIT, finish


def test_threads_share_native_code_and_a_lock(lab):
    source = """
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor

        sys.setswitchinterval(1e-4)
        lock, counter, seen = threading.Lock(), 0, []

        def hot(step):
            global counter
            total = 0
            for i in range(30_000):
                total += step * i
                seen.append(i)
                with lock:
                    counter += 1
            return total

        with ThreadPoolExecutor(4) as pool:
            print(list(pool.map(hot, [1, 2, 0.5, 2**60])))
        print(counter, len(seen), sum(seen))
    """
    assert "120000 120000" in lab.script(source, native=["hot"])


def test_a_spinning_thread_sees_what_another_thread_changes(lab):
    source = """
        import threading, time

        class Switch:
            on = False
            def is_on(self):
                return False

        flag, switch, cell, table = False, Switch(), [False], {}

        def on_global():
            while not flag: pass
        def on_class():
            while not switch.on: pass
        def on_method():
            while not switch.is_on(): pass
        def on_list():
            while not cell[0]: pass
        def on_dict():
            while 1 not in table: pass

        for spin, change in [
            (on_global, lambda: globals().update(flag=True)),
            (on_class, lambda: setattr(Switch, "on", True)),
            (on_method, lambda: setattr(Switch, "is_on", lambda self: True)),
            (on_list, lambda: cell.insert(0, True)),
            (on_dict, lambda: table.setdefault(1)),
        ]:
            thread = threading.Thread(target=spin)
            thread.start()
            while time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) < 0.05:
                time.sleep(0.01)
            change()
            thread.join()
            print(spin.__name__)
    """
    lab.script(source, native=["on_global", "on_class", "on_method", "on_list", "on_dict"])


def test_another_thread_reads_true_frames_of_a_native_loop(lab):
    source = """
        import sys, threading, time

        warm, done = threading.Event(), False

        def hot():
            i, double = 0, 0
            while not done:
                i += 1
                double += 2
                if i == 20_000:
                    warm.set()

        thread = threading.Thread(target=hot)
        thread.start()
        warm.wait()
        seen = set()
        while len(seen) < 10:
            time.sleep(0.002)
            frame = sys._current_frames()[thread.ident]
            if frame.f_code is hot.__code__:
                values = dict(frame.f_locals)
                assert values["double"] == 2 * values["i"], values
                seen.add(values["i"])
        done = True
        thread.join()
        print(min(seen) >= 20_000)
    """
    assert lab.script(source, native=["hot"]) == "True\n"


def test_the_process_ends_while_a_daemon_thread_is_in_native_code(lab):
    source = """
        import threading, time
        from probe import require_native

        warm = threading.Event()

        def hot():
            i = 0
            while True:
                i += 1
                if i == 50_000:
                    warm.set()

        threading.Thread(target=hot, daemon=True).start()
        warm.wait()
        time.sleep(0.05)
        require_native(hot)
        raise SystemExit(3)
    """
    lab.script(source, status=3)


def test_asyncio_keeps_order_context_and_cancellation(lab):
    source = """
        import asyncio, contextvars

        name = contextvars.ContextVar("name")
        order = []

        async def chunks(count):
            for chunk in range(count):
                await asyncio.sleep(0)
                yield chunk

        async def hot(label):
            name.set(label)
            total = 0
            try:
                async for chunk in chunks(1000):
                    for i in range(300):
                        total += i * chunk % 7
                    order.append(name.get())
            finally:
                print(label, total)

        async def main():
            tasks = [asyncio.create_task(hot(label)) for label in "abc"]
            for _ in range(700):
                await asyncio.sleep(0)
            tasks[1].cancel()
            print(await asyncio.gather(*tasks, return_exceptions=True))
            print("".join(order))

        asyncio.run(main())
    """
    assert "[None, CancelledError(''), None]" in lab.script(source, native=["hot"])


def test_fork_gives_no_warning_and_both_sides_go_on_compiling(lab):
    source = """
        import os, warnings
        from probe import require_native

        warnings.simplefilter("always")

        def before():
            total = 0
            for i in range(10_000):
                total += i
                if i == 8000:
                    child = os.fork()
            return child, total

        def after(step):
            total = 0
            for i in range(10_000):
                total += step
            return total

        child, total = before()
        status = os.waitpid(child, 0)[1] if child else None
        print(status, total, after(0.5 if child else 3))
        require_native(before)
        require_native(after)
    """
    assert lab.script(source) == "None 49995000 30000\n0 49995000 5000.0\n"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_workers_run_native_code(lab, method):
    source = f"""
        import multiprocessing
        from probe import require_native

        def hot(step):
            total = 0
            for i in range(20_000):
                total += i * step % 11
            require_native(hot)
            return total

        if __name__ == "__main__":
            with multiprocessing.get_context({method!r}).Pool(2) as pool:
                print(pool.map(hot, range(4)))
                pool.close()
                pool.join()
    """
    assert lab.script(source, PYTHONWARNINGS="always::DeprecationWarning").startswith("[0, 99991, ")


ENDLESS = {
    "while": "while True: x = 3.9 * x * (1 - x)",
    "empty": "for _ in range(2**62): pass",
    "c-iterator": "for _ in itertools.repeat(None): pass",
    "consumer": "sum(i & 1 for i in range(2**62))",
    "recursion": "for n in range(200): fibonacci(n)",
}


@pytest.mark.parametrize("shape", ENDLESS)
def test_ctrl_c_interrupts(lab, shape):
    source = f"""
        import itertools, signal

        def fibonacci(n):
            return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

        def hot(x):
            {ENDLESS[shape]}

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGVTALRM, lambda *_: print("busy", flush=True))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.15)
        signal.alarm(60)
        try:
            hot(0.5)
        finally:
            print("cleaned up")
    """
    process = lab.start([lab.write("script.py", source)], JIT)
    first_line = process.stdout.readline()
    time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    status, stdout, stderr = finish(process)
    assert (first_line, stdout, status) == ("busy\n", "cleaned up\n", -signal.SIGINT)
    assert ", in hot\n" in stderr
    assert stderr.endswith("KeyboardInterrupt\n")
    [report] = lab.reports()
    assert any(loop["entries"] for loop in report["loops"] if loop["file"].endswith("script.py"))


def test_subinterpreters_run_plain_beside_a_native_main_interpreter(lab):
    source = """
        from concurrent import interpreters

        LOOP = '''
        def {name}():
            total = 0
            for i in range(20_000):
                total += i
            print(total, flush=True)
        {name}()
        '''
        exec(LOOP.format(name="before"))
        child = interpreters.create()
        child.exec(LOOP.format(name="inside"))
        child.call_in_thread(exec, LOOP.format(name="inside"), {}).join()
        child.close()
        exec(LOOP.format(name="after"))
    """
    status, stdout, stderr = lab.run([lab.write("script.py", source)], JIT)
    assert (status, stdout) == (0, "199990000\n" * 4), stderr
    lab.assert_native("before", "after")
    assert "inside" not in [
        loop["function"] for report in lab.reports() for loop in report["loops"]
    ]


def test_the_compilers_thread_is_gone_before_a_fork(lab):
    source = """
        import os, warnings

        warnings.simplefilter("error")
        body = "".join(f"        total += n * {k} % 7\\n" for k in range(60))

        def threads():
            return len(os.listdir("/proc/self/task"))

        # The fork comes at another point of each function's warm-up.
        for stop in range(150, 900, 90):
            source = f"def work(stop):\\n    total = 0\\n    for n in range(30_000):\\n{body}"
            exec(source + "        if n == stop: child = os.fork()\\n    return total, child")
            total, child = work(stop)
            if child == 0:
                os._exit(total % 251)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == total % 251
        if (child := os.fork()) == 0:
            os._exit(0)
        print(threads())
    """
    assert lab.script(source, native=["work"], BACKEDGE_THRESHOLD="") == "1\n"
