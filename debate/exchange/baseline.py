"""Finds the default baseline of `--at-cost`, which is the strongest voting at that spend."""

from collections import Counter
from collections.abc import Collection, Sequence

from arc.metrics import score_name
from debate.analysis.at_cost import TaskBudget
from debate.analysis.result import Result
from debate.analysis.runs import Runs
from debate.analysis.samples import ModelSamples, gathered
from debate.analysis.voting_at_cost import VoteAtCost, Voters, vote_at_cost
from debate.store.records import Rule
from debate.verdicts.voting_rules import STOPS


class VotingOnTasks:
    """Scores voting at one spend from the samples of some runs, which have the same tasks."""

    def __init__(self, runs: Runs, results: Sequence[Result], budget: TaskBudget, metric: str) -> None:
        self.results, self.budget, self.metric = results, budget, score_name(metric)
        scored = {result.run: {row.task for row in result.table.final()} for result in results}
        cases = {id: [case for case in runs.transcripts(id) if case.task.id in tasks] for id, tasks in scored.items()}
        self.samples = gathered(cases)
        self.seats = {id: own[0].run.settings.seats for id, own in cases.items()}
        self.votes: dict[tuple[Voters, Rule], VoteAtCost] = {}

    def panel_of(self, run: str) -> Voters:
        """Returns the models in a run's seats, or its one model if that has them all."""
        seated = tuple(self.samples[run][model] for model in self.seats[run] if model in self.samples[run])
        return seated if len(set(seated)) > 1 else seated[:1]

    def vote(self, run: str, voters: Voters, rule: Rule) -> VoteAtCost:
        if (voters, rule) not in self.votes:
            cheapest = min(self.samples[run].values(), key=lambda samples: samples.usual_cost(self.budget.unit))
            self.votes[voters, rule] = vote_at_cost(voters, rule, cheapest, self.budget, self.metric)
        return self.votes[voters, rule]

    def votes_against(self, runs: Collection[str]) -> list[VoteAtCost]:
        """Returns every rule of every model that these runs paid for, and of each of their mixed panels."""
        ours = [id for id in self.samples if id in runs]
        voters: dict[Voters, str] = {(samples,): id for id in ours for samples in self.samples[id].values()}
        voters |= {panel: id for id in ours if len(panel := self.panel_of(id)) > 1}
        return [self.vote(id, each, rule) for each, id in voters.items() for rule in STOPS]


def lacking(votes: Sequence[VoteAtCost]) -> list[ModelSamples]:
    """Returns the models of which these votes need more samples."""
    return list(dict.fromkeys(samples for vote in votes if not vote.is_settled for samples in vote.voters))


def name_of_first(votes: Sequence[VoteAtCost]) -> str:
    """Names the first of these votes by its rule, and by its models where the others have different ones."""
    everyone = {samples for vote in votes for samples in vote.voters}
    uses = Counter(samples.model for samples in everyone)
    models = " + ".join(
        each.model + (f" as in run {each.run.name or each.run.id}" if uses[each.model] > 1 else "")
        for each in dict.fromkeys(votes[0].voters)
    )
    return f"voting{f' by {models}' if len(everyone) > 1 else ''} with the {votes[0].rule} rule"


def usual_tasks(results: Sequence[Result]) -> str:
    """Returns the hash of the tasks that most of these runs have. Among equally common sets, it is the largest."""
    uses = Counter(result.tasks_hash for result in results)
    return max(results, key=lambda result: (uses[result.tasks_hash], result.tasks)).tasks_hash
