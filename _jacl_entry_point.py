"""The entry point of the `jacl` command.

It lies outside the package, because importing any part of that imports JAX, which takes a second or more. A
`KeyboardInterrupt` in those imports would print a traceback, or turn into an extension module's `ImportError`.
"""

import os
import signal


def main() -> int:
    """Import and run the command. Ctrl-C during the imports ends the process at once, and quietly."""
    handler = signal.getsignal(signal.SIGINT)
    if handler != signal.SIG_IGN:  # A background job ignores Ctrl-C.
        signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    from jacl import cli

    signal.signal(signal.SIGINT, handler)
    return cli.main()
