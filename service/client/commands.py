"""The commands that send a table: `shrinkage train`, `predict`, `upload` and `drift`.

Every `shrinkage` command imports this module, so httpx and rich are imported only once one of these runs.
"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from service.client.shared_options import File, Model, SharedOptions, given, with_shared_options

FileUnlessStored = Annotated[
    Path | None, Argument(metavar="[FILE]", help="A table, or - for standard input. Leave it out with --dataset.")
]
StoredTable = Annotated[str | None, Option("--dataset", metavar="ID", help="A stored table, in place of FILE.")]


@with_shared_options
def train(
    shared: SharedOptions,
    file: FileUnlessStored = None,
    dataset: Annotated[
        list[str] | None, Option(metavar="ID", help="A stored table, in place of FILE. Repeat it to stack several.")
    ] = None,
    like: Annotated[str | None, Option(metavar="MODEL", help="Start from the request that made this model.")] = None,
    label: Annotated[list[str] | None, Option(metavar="KEY:VALUE", help="A label to find it by. Repeatable.")] = None,
    target: Annotated[str | None, Option(help="The column to predict. Needed here, in --config or by --like.")] = None,
    family: Annotated[
        str | None, Option(help="gaussian, binomial, poisson, gamma or tweedie. By default it suits the target.")
    ] = None,
    power: Annotated[float | None, Option(help="Tweedie's power, between 1 and 2; 1.5 by default.")] = None,
    positive: Annotated[str | None, Option(help="The class whose probability is modelled.")] = None,
    offset_column: Annotated[str | None, Option(help="A column added to the linear predictor as it is.")] = None,
    exposure_column: Annotated[str | None, Option(help="A column of time at risk, or the like.")] = None,
    penalty: Annotated[Literal["ridge", "lasso", "elastic_net"] | None, Option(help="elastic_net by default.")] = None,
    feature: Annotated[list[str] | None, Option(help="A column to use; by default all. Repeatable.")] = None,
    exclude: Annotated[list[str] | None, Option(help="A column to leave out. Repeatable.")] = None,
    folds: Annotated[str | None, Option(metavar="N|loo", help="Validation folds; 10 by default.")] = None,
    select: Annotated[
        Literal["min", "1se"] | None, Option(help="The best score, or the simplest model near it.")
    ] = None,
    test_fraction: Annotated[float | None, Option(help="The share of rows to hold out, such as 0.2.")] = None,
    name: Annotated[str | None, Option(help="An alias to move to the new model.")] = None,
    promote: Annotated[
        Literal["safe", "if_better", "always", "never"] | None, Option(help="When the alias moves; safe by default.")
    ] = None,
    fill: Annotated[float | None, Option(help="What a numeric gap counts as; by default the mean.")] = None,
    config: Annotated[
        str | None,
        Option(metavar="FILE|JSON", help="Any fields of POST /jobs, as JSON. Other options override it."),
    ] = None,
) -> None:
    """Upload a table, wait for the fit, and print the model as JSON."""
    from service.client.connection import connected
    from service.client.job_config import job_config, labels_of
    from service.client.training import train_model

    overrides = {
        "dataset_ids": dataset,
        "like": like,
        "target": target,
        "family": family,
        "power": power,
        "positive": positive,
        "offset_column": offset_column,
        "exposure_column": exposure_column,
        "features": feature,
        "exclude": exclude,
        "name": name,
        "promote": promote,
        "fill": fill,
        "penalty": {"type": penalty},
        "cv": {"folds": int(folds) if folds and folds.isdecimal() else folds, "select": select},
        "test": {"fraction": test_fraction},
        "read": shared.read_options(),
    }
    with connected(shared) as (connection, terminal):
        train_model(connection, terminal, file, job_config(config, overrides | {"labels": labels_of(label)}))


@with_shared_options
def predict(
    shared: SharedOptions,
    model: Model,
    file: FileUnlessStored = None,
    dataset: StoredTable = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to echo, such as an id. Repeatable.")
    ] = None,
    lambda_: Annotated[
        str | None, Option("--lambda", help="min, 1se or a number within the path. By default the job's choice.")
    ] = None,
    interval: Annotated[float | None, Option(help="Add bounds of this coverage, such as 0.9.")] = None,
    explain: Annotated[bool, Option("--explain", help="Add each column's contribution.")] = False,
    threshold: Annotated[float | None, Option(help="The least probability that is labelled positive.")] = None,
    scale: Annotated[
        Literal["response", "link"] | None, Option(help="link gives the linear predictor, such as log odds.")
    ] = None,
    output_format: Annotated[Literal["json", "csv"], Option("--format", help="What to print.")] = "json",
) -> None:
    """Upload a table and print a model's predictions, in row order."""
    from service.client.connection import connected
    from service.client.predicting import predict_table

    asked = {"lambda": lambda_, "interval": interval, "explain": explain, "threshold": threshold, "scale": scale}
    query = given(asked | {"dataset_id": dataset, "keep": keep}) | shared.read_options()
    with connected(shared) as (connection, terminal):
        predict_table(connection, terminal, model, file, query, as_csv=output_format == "csv")


@with_shared_options
def upload(shared: SharedOptions, file: File) -> None:
    """Store a table for later jobs and predictions, and print it as JSON, with its id."""
    from uuid import uuid4

    from service.client.connection import connected

    query, headers = shared.read_options(), {"Idempotency-Key": str(uuid4())}
    with connected(shared) as (connection, terminal):
        with terminal.uploading(file) as opened:
            dataset = connection.json(lambda: connection.table_request("/datasets", opened, query, headers))
        terminal.write_json(dataset)
        terminal.say(f"Dataset {dataset['id']} has {dataset['rows']:,} rows")
        for warning in dataset["warnings"]:
            terminal.warn(warning["message"])


@with_shared_options
def drift(shared: SharedOptions, model: Model, file: FileUnlessStored = None, dataset: StoredTable = None) -> None:
    """Print, as JSON, how a table differs from a model's training rows."""
    from service.client.connection import connected
    from service.client.predicting import show_drift

    with connected(shared) as (connection, terminal):
        show_drift(connection, terminal, model, file, given({"dataset_id": dataset}) | shared.read_options())
