"""The commands that send no table: `shrinkage signature`, `list` and `alias`. Like the others, they import late."""

from typing import Annotated, Literal

from typer import Argument, Option

from service.client.failures import ExitCode, Failure
from service.client.shared_options import ConnectionOptions, Model, given, with_shared_options

_PAGE = 1_000


@with_shared_options
def signature(
    shared: ConnectionOptions,
    model: Model,
    strict: Annotated[bool, Option("--strict", help="Admit only the levels and ranges of training.")] = False,
) -> None:
    """Print the JSON Schema of one row that a model accepts."""
    from service.client.connection import connected, in_path

    with connected(shared) as (connection, terminal):
        terminal.write_json(connection.call("GET", f"/models/{in_path(model)}/signature", strict=strict))


@with_shared_options
def list_resources(
    shared: ConnectionOptions,
    kind: Annotated[Literal["models", "jobs"], Argument(help="What to list.")],
    label: Annotated[list[str] | None, Option(metavar="KEY[:VALUE]", help="Only with this label. Repeatable.")] = None,
    target: Annotated[str | None, Option(help="Only with this target.")] = None,
    name: Annotated[str | None, Option(help="Only under this name.")] = None,
    search: Annotated[str | None, Option(help="Words in the name, target or labels.")] = None,
    limit: Annotated[int, Option(min=1, max=_PAGE, help="The most to print.")] = 50,
) -> None:
    """Print the newest models or jobs as JSON."""
    from service.client.connection import connected

    query = given({"label": label, "target": target, "name": name, "search": search, "limit": limit})
    with connected(shared) as (connection, terminal):
        terminal.write_json(connection.call("GET", f"/{kind}", **query)["items"])


@with_shared_options
def alias(
    shared: ConnectionOptions,
    name: Annotated[str, Argument(help="The alias.")],
    to: Annotated[str | None, Option(metavar="MODEL", help="Point it at this model.")] = None,
    rollback: Annotated[bool, Option("--rollback", help="Point it back to where it was.")] = False,
    if_match: Annotated[str | None, Option(metavar="ID", help="Move it only if it still points to this model.")] = None,
    history: Annotated[bool, Option("--history", help="Print its moves, newest first.")] = False,
) -> None:
    """Print an alias as JSON, after moving it if asked to."""
    from service.client.connection import connected, in_path

    path = f"/aliases/{in_path(name)}"
    with connected(shared) as (connection, terminal):
        if (to is not None) + rollback + history > 1:
            raise Failure(ExitCode.USAGE, "Give only one of --to, --rollback and --history.")
        if history:
            return terminal.write_json(connection.call("GET", f"{path}/history", limit=_PAGE)["items"])
        if rollback and if_match is None:  # Otherwise a retry after a lost reply would undo it.
            if_match = connection.call("GET", path)["model_id"]
        headers = {} if if_match is None else {"If-Match": f'"{in_path(if_match)}"'}
        if to is not None:
            return terminal.write_json(connection.call("PUT", path, headers, {"model_id": to}))
        if rollback:
            return terminal.write_json(connection.call("POST", f"{path}/rollback", headers))
        return terminal.write_json(connection.call("GET", path))
