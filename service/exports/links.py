"""The name of each family's link, for the exports that spell it out."""

from typing import Literal

Link = Literal["identity", "logit", "log"]

LINKS: dict[str, Link] = {  # By `Family.name`.
    "gaussian": "identity",
    "binomial": "logit",
    "poisson": "log",
    "gamma": "log",
    "tweedie": "log",
}
