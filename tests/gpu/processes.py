"""Running each check in a process of its own, since many of them kill CUDA."""

import multiprocessing
import os
import signal
import sys
import traceback
import warnings
from multiprocessing.connection import wait

_SECONDS = 240


def _run(check, sender):
    signal.alarm(_SECONDS)
    warnings.simplefilter("ignore")
    with open(os.devnull, "w") as unread:
        # A device-side assert prints a line for each of its threads.
        os.dup2(unread.fileno(), sys.stderr.fileno())
    try:
        sender.send((True, check()))
    except BaseException:
        sender.send((False, traceback.format_exc(limit=-3)))


def in_own_processes(checks, jobs=1):
    """Each one's name, whether it held, and what it says. This process must not start CUDA."""
    context, waiting, running = multiprocessing.get_context("fork"), list(checks), {}
    while waiting or running:
        while waiting and len(running) < jobs:
            name, (receiver, sender) = waiting.pop(0), context.Pipe(duplex=False)
            (child := context.Process(target=_run, args=(checks[name], sender))).start()
            sender.close()
            running[receiver] = name, child
        for receiver in wait(running):
            name, child = running.pop(receiver)
            try:
                yield name, *receiver.recv()
            except EOFError:
                yield name, False, f"the process died, or took over {_SECONDS} s"
            child.join()
