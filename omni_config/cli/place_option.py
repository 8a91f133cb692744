"""The `--place` option, which both command lines share."""

import click

place_option = click.option(
    "--place",
    multiple=True,
    metavar="STAGES=HOST",
    help="Put stages on a host, as in 1,2=host-b or frontend=host-c. Device ids are then local to it. Repeatable.",
)
