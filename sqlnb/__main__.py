"""The `sqlnb` command."""

import gc
import sys


def main() -> None:
    # Imports make many objects and no garbage, so the usual collections only cost time.
    gc.set_threshold(200_000)
    from sqlnb.cli import application

    try:
        application(*sys.argv[1:2])(prog_name="sqlnb")
    finally:
        # Nor does the last one, as the process ends, find anything worth freeing.
        gc.freeze()


if __name__ == "__main__":
    main()
