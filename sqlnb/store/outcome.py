"""What a call that changes something did. The command line listens, for `--format json`."""

import logging

logger = logging.getLogger("sqlnb.outcome")


def report(**facts: object) -> None:
    logger.debug("%s", facts, extra={"facts": facts})
