"""Fritzke's growing neural gas with utility, written for reading."""

from dataclasses import dataclass

import numpy as np


@dataclass(eq=False)
class Unit:
    prototype: np.ndarray
    error: float = 0.0
    utility: float = 0.0


class ReferenceGNG:
    def __init__(self, first, second, **settings):
        vars(self).update(settings)
        self.units = [Unit(first.copy()), Unit(second.copy())]  # Oldest first, which settles ties.
        self.ages = {frozenset(self.units): 0}
        self.seen = self.removed_as_idle = self.removed_as_lone = 0

    def neighbours(self, unit):
        return [other for other in self.units if frozenset((unit, other)) in self.ages]

    def edges(self):
        return sorted(sorted(map(self.units.index, edge)) for edge in self.ages)

    def drop_lone_units(self):
        joined = set().union(*self.ages)
        for unit in [unit for unit in reversed(self.units) if unit not in joined]:
            if len(self.units) > 2:
                self.units.remove(unit)
                self.removed_as_lone += 1

    def learn(self, signal):
        square = {unit: np.sum((signal - unit.prototype) ** 2) for unit in self.units}
        winner, runner_up = sorted(self.units, key=square.get)[:2]
        winner.error += square[winner]
        winner.utility += square[runner_up] - square[winner]

        winner.prototype += self.winner_step * (signal - winner.prototype)
        for other in self.neighbours(winner):
            other.prototype += self.neighbour_step * (signal - other.prototype)
            self.ages[frozenset((winner, other))] += 1
        self.ages[frozenset((winner, runner_up))] = 0
        self.ages = {edge: age for edge, age in self.ages.items() if age <= self.max_edge_age}
        self.drop_lone_units()

        self.seen += 1
        if self.seen % self.insert_every == 0:
            if len(self.units) >= self.max_units and len(self.units) > 2:
                self.drop_idle_unit()
            if len(self.units) < self.max_units:
                self.insert()
        for unit in self.units:
            unit.error *= self.error_decay
            unit.utility *= self.error_decay

    def drop_idle_unit(self):
        idle = min(self.units, key=lambda unit: unit.utility)
        if max(unit.error for unit in self.units) > self.utility_ratio * idle.utility:
            self.units.remove(idle)
            self.ages = {edge: age for edge, age in self.ages.items() if idle not in edge}
            self.removed_as_idle += 1
            self.drop_lone_units()

    def insert(self):
        worst = max(self.units, key=lambda unit: unit.error)
        partner = max(self.neighbours(worst), key=lambda unit: unit.error)
        worst.error *= self.split_decay
        partner.error *= self.split_decay
        new = Unit(
            (worst.prototype + partner.prototype) / 2, worst.error, (worst.utility + partner.utility) / 2
        )
        self.units.append(new)
        del self.ages[frozenset((worst, partner))]
        self.ages[frozenset((worst, new))] = self.ages[frozenset((partner, new))] = 0
