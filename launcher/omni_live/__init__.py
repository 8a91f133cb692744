"""The part of the launcher that runs inside the engine.

The engine imports this module in every run through its entry point, so it stays light, and it does nothing in a
process that `omni-launch` did not start.
"""

import os

MARKER_VARIABLE = "OMNI_LAUNCH_ROLE_ID"
IDENTITY_VARIABLE = "OMNI_LAUNCH_IDENTITY"


def register() -> None:
    """Entry point in `vllm.general_plugins`."""
    if marker := os.environ.get(MARKER_VARIABLE):
        from omni_live.deaths import announce_deaths
        from omni_live.mailbox import listen

        announce_deaths()
        # Every process of a role loads the plugins. The first one gets the mailbox, and speaks for the role.
        if inbox := listen(marker):
            from omni_live.agent import Agent

            inbox.serve(Agent(os.environ.get(IDENTITY_VARIABLE)).answer)
