"""The rehearsal's one long-lived process, and the first in its own PID and mount namespaces.

However it ends, the kernel ends every other process of the rehearsal and frees its mounts and
networks. It writes JSON lines to the launcher: `progress`, then `ready` or `error`, then any more
`progress`. If standard input closes before the launcher has written to it, the launcher is gone, and so it
stops.
"""

import json
import logging
import os
import signal
import sys
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tidegate.contract.errors import TidegateError
from tidegate.local import host
from tidegate.local.options import Options
from tidegate.local.state import RehearsalFiles


def main() -> None:
    options = Options(**json.loads(sys.argv[1]))
    launcher = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.umask(0o022)

    def tell(**message: Any) -> None:
        try:
            os.write(launcher, f"{json.dumps(message)}\n".encode())
        except BrokenPipeError:  # Detached, so the log is the only place.
            print(message.get("progress", ""), file=sys.stderr, flush=True)

    signal.signal(signal.SIGTERM, _interrupt)
    threading.Thread(target=_stop_with_launcher, daemon=True).start()
    state = RehearsalFiles(Path(options.root))
    with ExitStack() as cleanup:
        cleanup.callback(os._exit, 0)  # Without waiting for threads that are mid-build.
        try:
            # Until we mount our own /proc, it shows our PID as the rest of the machine knows it.
            cleanup.enter_context(state.claim(int(Path("/proc/self").readlink().name)))
            cleanup.callback(state.sweep)
            host.make_private_mounts()
            from tidegate.local.rehearsal import Rehearsal  # Slow to import, and stoppable from here on.

            rehearsal = Rehearsal(options, cleanup, lambda text: tell(progress=text))
            tell(ready=rehearsal.start())
            rehearsal.run()
        except KeyboardInterrupt:
            pass
        except TidegateError as error:
            tell(error=str(error))
        except Exception:
            logging.exception("the rehearsal failed")
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise KeyboardInterrupt


def _stop_with_launcher() -> None:
    if not os.read(sys.stdin.fileno(), 1):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    main()
