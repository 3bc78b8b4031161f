"""`shrinkage train` and `shrinkage predict`.

Every `shrinkage` command imports this module, so httpx and rich are imported only once one of these runs.
"""

from typing import Annotated, Literal

from typer import Argument, Option

from service.client.shared_options import File, SharedOptions, with_shared_options


@with_shared_options
def train(
    shared: SharedOptions,
    file: File,
    target: Annotated[str | None, Option(help="The column to predict. Needed here or in --config.")] = None,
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
        Literal["safe", "always", "never"] | None, Option(help="When the alias moves; safe by default.")
    ] = None,
    fill: Annotated[float | None, Option(help="What a numeric gap counts as; by default the mean.")] = None,
    config: Annotated[
        str | None,
        Option(metavar="FILE|JSON", help="Any fields of POST /jobs, as JSON. Other options override it."),
    ] = None,
) -> None:
    """Upload a table, wait for the fit, and print the model as JSON."""
    from service.client.connection import Connection
    from service.client.job_config import job_config
    from service.client.terminal import Terminal
    from service.client.training import train_model

    overrides = {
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
    with Terminal(quiet=shared.quiet) as terminal, Connection(shared, terminal) as connection:
        train_model(connection, terminal, file, job_config(config, overrides))


@with_shared_options
def predict(
    shared: SharedOptions,
    model: Annotated[str, Argument(help="A model's id or alias.")],
    file: File,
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
    from service.client.connection import Connection
    from service.client.predicting import predict_file
    from service.client.terminal import Terminal

    asked = {
        "lambda": lambda_,
        "interval": interval,
        "explain": explain or None,
        "threshold": threshold,
        "scale": scale,
    }
    query = {key: value for key, value in asked.items() if value is not None}
    query |= shared.read_options()
    with Terminal(quiet=shared.quiet) as terminal, Connection(shared, terminal) as connection:
        predict_file(connection, terminal, model, file, query, as_csv=output_format == "csv")
