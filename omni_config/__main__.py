"""Starts the `omni-config` command."""

import atexit
import gc


def main() -> None:
    # Nearly all that a command allocates lives until it ends, so collections only cost time: during the imports, which
    # is why they come after this, and the last one above all.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from omni_config import cli

    cli.main(prog_name="omni-config")


if __name__ == "__main__":
    main()
