"""A forked child works or gets an error, and never hangs. Each case has a process of its own."""

import subprocess
import sys
import textwrap

PRELUDE = """
import os, signal, sys, threading, numpy as np, tandem
x = np.ones((256, 256), np.float32)
model = tandem.Model.trace(lambda x: x @ x, x)

def in_child(body):
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            print(body())
        except tandem.Error as error:
            print(error)
        sys.exit()  # With every destructor and exit handler.
    assert os.waitpid(child, 0)[1] == 0

def corner(plan):
    return plan.run(x)[0].numpy()[-1, -1]
"""


def lines_of(script):
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + textwrap.dedent(script)]
    return subprocess.check_output(command, text=True, timeout=300).splitlines()


def test_the_cpu_works_in_children_and_grandchildren():
    script = """
        plan = model.compile("cpu")
        corner(plan)
        in_child(lambda: corner(plan))
        in_child(lambda: corner(model.compile(tandem.Device("cpu", threads=2))))
        in_child(lambda: (corner(plan), in_child(lambda: corner(plan)))[0])
        print(corner(plan))"""
    assert lines_of(script) == ["256.0"] * 5


def test_opencl_is_refused_after_its_use_but_not_before(opencl):
    script = f"""
        in_child(lambda: corner(model.compile("{opencl}")))
        plan = model.compile("{opencl}")
        result = plan.run(x)[0]
        in_child(lambda: corner(plan))
        in_child(result.numpy)
        in_child(lambda: tandem.Device("opencl", threads=1))
        in_child(lambda: corner(model.compile("auto")))
        print(corner(plan))"""
    before, *refused, fallen_back, parent = lines_of(script)
    assert before == fallen_back == parent == "256.0"
    assert ["cannot be used after a fork" in line for line in refused] == [True] * 3


def test_auto_is_answered_anew_in_a_child(opencl):
    script = f"""
        os.environ["TANDEM_DEVICE"] = "{opencl}"
        print(model.compile("auto").device.info.id[:6])
        del os.environ["TANDEM_DEVICE"]
        in_child(lambda: corner(model.compile("auto")))"""
    assert lines_of(script) == ["opencl", "256.0"]


def test_a_fork_while_other_threads_compile_and_run():
    script = """
        shared = [model.compile("cpu")]
        def churn():
            while shared[0]:
                corner(model.compile("cpu"))
        weights = np.ones((256, 256), np.float32)
        model = tandem.Model.trace(lambda x: x @ weights, x)
        threads = [threading.Thread(target=churn) for _ in range(2)]
        [thread.start() for thread in threads]
        for _ in range(40):
            in_child(lambda: corner(model.compile("cpu")))
        shared[0] = None"""
    lines = lines_of(script)
    assert len(lines) == 40
    assert all(line == "256.0" or "when the process forked" in line for line in lines)


def test_no_call_imports_a_module_whose_lock_a_child_could_inherit():
    script = """
        before = set(sys.modules)
        result = model.compile("cpu").run(input_0=x.T)[0]
        repr(result[0]), result.numpy()
        print([name for name in set(sys.modules) - before if "tandem" in name])"""
    assert lines_of(script) == ["[]"]
