"""Searching a grid of settings for the static channel's classifier."""

import logging
from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from training.steps import Step

Chance = Annotated[float, Meta(ge=0, le=1)]
Genes = tuple[int, ...]
log = logging.getLogger(__name__)


class Search(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A random search tries as many settings as a genetic one may: population times generations."""

    use: Literal["genetic", "random"]
    space: Annotated[dict[str, Annotated[tuple[Any, ...], Meta(min_length=1)]], Meta(min_length=1)]
    population: Annotated[int, Meta(ge=3, le=1000)] = 6
    generations: Annotated[int, Meta(ge=1, le=1000)] = 6
    crossover: Chance = 0.8
    mutation: Chance = 0.15
    elite: Annotated[int, Meta(ge=0)] = 1
    max_rows: Annotated[int, Meta(ge=10)] = 20_000
    """Candidates are fitted on at most this many rows of each class. The winner gets them all."""

    def __post_init__(self) -> None:
        if self.elite >= self.population:
            raise ValueError("elite must be smaller than population")


def best_step(search: Search, step: Step, fitness: Callable[[Step], float], seed: int) -> Step:
    """The step with the fittest settings that were tried. Each is tried once."""
    tried: dict[Genes, float] = {}

    def candidate(genes: Genes) -> Step:
        choices = zip(search.space.items(), genes, strict=True)
        return step | {key: values[gene] for (key, values), gene in choices}

    def judge(genes: Genes) -> float:
        if genes not in tried:
            tried[genes] = fitness(candidate(genes))
        return tried[genes]

    ranges = [list(range(len(values))) for values in search.space.values()]
    (_evolve if search.use == "genetic" else _draw)(search, ranges, judge, seed)
    return candidate(max(tried, key=judge))


def _draw(
    search: Search, ranges: list[list[int]], judge: Callable[[Genes], float], seed: int
) -> None:
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    grid = {str(gene): values for gene, values in enumerate(ranges)}
    count = min(search.population * search.generations, len(ParameterGrid(grid)))
    for drawn in ParameterSampler(grid, count, random_state=seed):
        judge(tuple(drawn[gene] for gene in grid))


def _evolve(
    search: Search, ranges: list[list[int]], judge: Callable[[Genes], float], seed: int
) -> None:
    import pygad

    pygad.GA(
        # PyGAD does not count the first population as a generation.
        num_generations=search.generations - 1,
        sol_per_pop=search.population,
        num_parents_mating=search.population,
        fitness_func=lambda _search, genes, _place: judge(tuple(map(int, genes))),
        num_genes=len(ranges),
        gene_space=ranges,
        gene_type=int,
        parent_selection_type="tournament",
        K_tournament=3,
        crossover_type="uniform",
        crossover_probability=search.crossover,
        mutation_type="random",
        mutation_probability=search.mutation,
        keep_elitism=search.elite,
        keep_parents=0,
        random_seed=seed,
        suppress_warnings=True,
        logger=log,
    ).run()
