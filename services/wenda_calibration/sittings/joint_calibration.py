"""Computes item states from the evidence of a bank's live sittings, as a function of that set alone.

Sittings that share items form a linked set, and each set is one multi-group fit. A fit starts from the
data, never from an earlier result, and takes its sittings in a canonical order. Equal sets of sittings
therefore give equal banks to the last bit, whatever was added or withdrawn before.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from wenda_bank.item import Item
from wenda_bank.predictions import Predictions
from wenda_calibration.irt.models import AUTHORED_SCALE_ID, ParameterDistribution
from wenda_calibration.irt.multigroup import fit_groups
from wenda_calibration.item_prediction.priors import build_predicted_prior, seed_item_state
from wenda_calibration.item_state import (
    ItemCalibrationState,
    ItemEdition,
    Population,
    WeightedMean,
    build_authored_prior,
)
from wenda_calibration.sittings.evidence import ItemEvidence, SittingEvidence, stack_responses


@dataclass(frozen=True)
class JointInput:
    evidence: Mapping[int, SittingEvidence]  # Of every live sitting, by primary key.
    changed_editions: Collection[ItemEdition]  # Those whose evidence has been added, replaced or removed.
    items: Mapping[str, Item]  # As authored.
    predictions: Mapping[str, Predictions]


@dataclass(frozen=True)
class JointCalibration:
    """The values that a change affects. A changed edition without a state has no evidence any more."""

    item_states: dict[ItemEdition, ItemCalibrationState] = field(default_factory=dict)
    populations: dict[int, Population] = field(default_factory=dict)  # By the sitting's primary key.


def calibrate_jointly(bank: JointInput) -> JointCalibration:
    """Refit each linked set of sittings that has one of the changed editions."""
    authored_priors = {
        (item.id, item.edition): prior
        for item in bank.items.values()
        if (prior := build_authored_prior(item))
    }
    items_by_sitting = {
        key: bank.evidence[key].parse_items() for key in sorted(bank.evidence, key=bank.evidence.__getitem__)
    }
    measured_items = {key: [item for item in items if item.n] for key, items in items_by_sitting.items()}

    def get_links(editions: Collection[ItemEdition]) -> set[Hashable]:
        """Authored parameters are all on one scale, so they link sittings as a common item does."""
        return {AUTHORED_SCALE_ID if edition in authored_priors else edition for edition in editions}

    links = {
        key: get_links([(item.id, item.edition) for item in items]) for key, items in measured_items.items()
    }
    calibration = JointCalibration()
    for linked_keys in _find_linked_sets(links, get_links(bank.changed_editions)):
        linked_items = {key: items for key, items in measured_items.items() if key in linked_keys}
        _fit_linked_set(bank, linked_items, authored_priors, calibration)

    statuses = defaultdict(set)
    for items in items_by_sitting.values():
        for item in items:
            statuses[item.id, item.edition].add(item.key_status)
    for edition in {*calibration.item_states, *bank.changed_editions} & statuses.keys():
        status = statuses[edition]
        state = calibration.item_states.setdefault(edition, ItemCalibrationState())
        state.is_key_suspect = "wrong" in status or ("doubtful" in status and "supported" not in status)
    return calibration


def _find_linked_sets(links: Mapping[int, set[Hashable]], seed_links: set[Hashable]) -> list[set[int]]:
    """Return the connected components of the sittings that have any of `seed_links`."""
    keys_by_link = defaultdict(list)
    for key, sitting_links in links.items():
        for link in sitting_links:
            keys_by_link[link].append(key)
    components = []
    for seed_link in seed_links:
        component, pending_links = set[int](), [seed_link]
        while pending_links:
            for key in keys_by_link.pop(pending_links.pop(), ()):
                if key not in component:
                    component.add(key)
                    pending_links += links[key]
        if component:
            components.append(component)
    return components


def _fit_linked_set(
    bank: JointInput,
    items_by_sitting: Mapping[int, Sequence[ItemEvidence]],
    authored_priors: Mapping[ItemEdition, ParameterDistribution],
    calibration: JointCalibration,
) -> None:
    """Add the states and populations of one linked set to `calibration`."""
    editions = sorted({(item.id, item.edition) for items in items_by_sitting.values() for item in items})
    indices = {edition: index for index, edition in enumerate(editions)}
    columns = [[indices[item.id, item.edition] for item in items] for items in items_by_sitting.values()]
    # In the order of the fit's administrations: by sitting, then by item index.
    administrations = [
        (index, item)
        for items, item_indices in zip(items_by_sitting.values(), columns, strict=True)
        for index, item in sorted(zip(item_indices, items, strict=True))
    ]
    guessable_indices = {index for index, item in administrations if item.is_guessable}
    current_predictions = {
        (item_id, bank.items[item_id].edition): values for item_id, values in bank.predictions.items()
    }
    predictions = [current_predictions.get(edition, {}) for edition in editions]
    fit = fit_groups(
        stack_responses(
            [(bank.evidence[key], np.array(row)) for key, row in zip(items_by_sitting, columns, strict=True)]
        ),
        [index in guessable_indices for index in range(len(editions))],
        {index: authored_priors[edition] for edition, index in indices.items() if edition in authored_priors},
        {
            index: prior
            for index, values in enumerate(predictions)
            if (prior := build_predicted_prior(values))
        },
        scale_id=editions[0][0],
    )

    item_indices = [index for index, _ in administrations]
    values = np.array([(item.p, item.discrimination, item.seconds) for _, item in administrations], float)
    values[:, :2] = (values[:, :2] + fit.ctt_corrections).clip([0, -1], 1)
    weights = np.array([(item.n, item.n, item.timed_count) for _, item in administrations]) * ~np.isnan(
        values
    )
    totals, total_weights = np.zeros((len(editions), 3)), np.zeros((len(editions), 3), int)
    np.add.at(totals, item_indices, np.nan_to_num(values) * weights)
    np.add.at(total_weights, item_indices, weights)
    for index, edition in enumerate(editions):
        p, discrimination, seconds = map(
            WeightedMean, totals[index].tolist(), total_weights[index].tolist(), strict=True
        )
        state = ItemCalibrationState(
            p=p, discrimination=discrimination, seconds=seconds, posterior=fit.posteriors[index]
        )
        calibration.item_states[edition] = seed_item_state(state, predictions[index])
    is_linked = len(items_by_sitting) > 1 or fit.posteriors[0].scale_id == AUTHORED_SCALE_ID
    for key, (mean, sd) in zip(items_by_sitting, fit.populations.tolist(), strict=True):
        calibration.populations[key] = Population(mean=mean, sd=sd, is_linked=is_linked)
