"""Leave out of a model the terms that only other folds, or the variant that lost, had."""

from dataclasses import fields, replace

import numpy as np

from service.features.feature import Feature
from service.model.details import Details
from service.model.model import Model, Terms
from service.training.search.search import Search


def final_features(search: Search) -> list[bool]:
    """For each of the design's features, whether the winner's final fit was offered it."""
    design, variant = search.problem.design, search.candidate.variant
    offered = search.problem.selection(replace(variant, k=None)).terms

    def is_offered(feature: Feature, terms: np.ndarray) -> bool:
        if variant.flexible is False:
            return not feature.is_flexible
        return not feature.is_replaced and (feature.kind != "pair" or bool(np.isin(terms, offered).any()))

    return [is_offered(*own) for own in zip(design.features, design.feature_terms, strict=True)]


def prune(model: Model, details: Details, kept_effects: list[bool]) -> None:
    """Effects past the end of `kept_effects` stay."""
    if all(kept_effects):
        return
    is_kept = np.ones(len(model.terms.column), bool)
    for effect, stays in zip(list(model.effects), kept_effects, strict=False):
        is_kept[effect.terms] = stays
    renumbered, kept = is_kept.cumsum() - 1, np.flatnonzero(is_kept)

    def cut(values: np.ndarray | list | None) -> np.ndarray | list | None:
        return [values[term] for term in kept] if isinstance(values, list) else None if values is None else values[kept]

    model.effects = [replace(own, terms=renumbered[own.terms]) for own in model.effects if is_kept[own.terms].all()]
    model.terms = Terms(*(cut(getattr(model.terms, own.name)) for own in fields(Terms)))  # type: ignore[arg-type]
    model.path.terms = renumbered[model.path.terms]
    if model.path.folds_nonzero is not None:
        model.path.folds_nonzero = model.path.folds_nonzero[:, kept]
    if details.surface:
        details.surface.terms = renumbered[details.surface.terms]
