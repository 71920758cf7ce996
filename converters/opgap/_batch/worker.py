"""A worker process: it takes jobs from its standard input until that closes."""

import pickle
import signal
import sys
from contextlib import suppress

from opgap._batch.jobs import convert


def serve() -> None:
    jobs, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr  # nothing else may write into the stream of answers
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that an unfinished output is removed
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(convert(pickle.load(jobs)), answers)
            answers.flush()


if __name__ == "__main__":
    serve()
