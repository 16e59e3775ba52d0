"""`fossil-db targets`."""

from typing import Annotated

import typer

from fossil.cli.options import CONFIGURATION_HELP
from fossil.errors import UserError


def targets(
    configuration: Annotated[
        str | None,
        typer.Argument(metavar="[CONFIG]", help=f"{CONFIGURATION_HELP} Default: builtin and mesa."),
    ] = None,
) -> None:
    """List the targets that a back end takes here, with their other names."""
    from fossil.messages import note
    from fossil.revisions.resolving import known_targets

    lines = []
    for text in [configuration] if configuration is not None else ["builtin", "mesa"]:
        known, missing = known_targets(text)
        if configuration is not None and not known:
            raise UserError(
                "\n".join(missing) or f"{text!r} has no list of targets; it passes on whatever it is given"
            )
        for reason in missing:
            note(f"Not listed: {reason}")
        lines += [
            (each.name, ", ".join(each.other_names), each.compiler or text.split()[0]) for each in known
        ]
    lines.insert(0, ("Target", "Other names", "Compiler"))
    widths = [max(len(line[column]) for line in lines) for column in range(2)]
    for name, others, compiler in lines:
        print(f"{name:<{widths[0]}}  {others:<{widths[1]}}  {compiler}")
