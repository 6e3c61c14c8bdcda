"""Describes one arm of a case in the order in which things happened. The terminal and the report share its words."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from arc import Grid
from debate.analysis.transcript import Transcript
from debate.display.names import arm_title
from debate.display.phrases import count, listed
from debate.protocols.agreement import AGREED, programs_agree
from debate.protocols.control import control_of
from debate.protocols.method import method_name
from debate.settings.experiment import JUDGED
from debate.store.records import DEBATE, Agreement, Ruling, Turn, TurnId
from debate.verdicts.candidates import Candidate, candidates_of, contending
from debate.verdicts.judges import Brief, in_order
from debate.verdicts.ranking import Decision

SIGHTS = {"puzzle": "", "test": "sees only the test input", "nothing": "sees nothing of the puzzle"}
OTHER_PUZZLE = "works on a puzzle of its own"
MOST_NAMED = 5


class Hearing(NamedTuple):
    """One ruling of a judge, with the candidates in the order in which they were numbered for it."""

    ruling: Ruling
    candidates: list[Candidate]

    def number_of(self, grid: Grid | None) -> int | None:
        return next((number for number, each in enumerate(self.candidates, 1) if each.grid == grid), None)

    @property
    def outcome(self) -> str:
        """Says what the judge did, as in "chose candidate 2, then candidate 1"."""
        ruling = self.ruling
        if ruling.failed:
            return "is still to be answered"
        if not ruling.calls:
            return "could not be asked, because the candidates did not fit its window"
        if not ruling.order:
            return "gave a reply that could not be read"
        numbers = list(map(self.number_of, ruling.order))
        return "made a choice" if None in numbers else "chose " + ", then ".join(f"candidate {n}" for n in numbers)

    @property
    def shortening(self) -> str:
        """Says how the candidates were cut to fit the judge's window, if they were."""
        length = self.ruling.shortened_to
        return "" if length is None else f"Each reasoning and program was cut to {length} characters to fit."


class Crash(NamedTuple):
    """A program's error, and the input on which it happened."""

    where: str
    error: str

    def __str__(self) -> str:
        return f"On {self.where}: {self.error}"


class Timeline:
    """Puts the turns of one arm in order, and names who took them, what they read and how it all ended."""

    def __init__(self, case: Transcript, arm: str = DEBATE) -> None:
        self.case, self.arm, self.record = case, arm, case.arms[arm]
        self.verdict = self.record.verdict or case.settings.verdict
        self.has_verdict = self.record.complete and control_of(arm).IS_SCORED
        self._decisions: dict[int, Decision] = {}

    @property
    def title(self) -> str:
        """The arm's name as tables give it, such as "each agent alone"."""
        return arm_title(self.arm, self.case.run.settings.model_dump())

    @property
    def verdict_name(self) -> str:
        return method_name(self.verdict)

    @cached_property
    def waves(self) -> list[list[Turn]]:
        """The turns, grouped into the waves in which they were asked for, earliest first."""
        turns = sorted(self.record.turns, key=lambda turn: (turn.wave, turn.id))
        return [list(wave) for _, wave in groupby(turns, lambda turn: turn.wave)]

    def wave_title(self, number: int) -> str:
        turns = len(self.waves[number - 1])
        return f"Wave {number}" + (f", {turns} turns that were asked for together" if turns > 1 else "")

    @cached_property
    def turns_by_seat(self) -> Counter[int]:
        return Counter(turn.seat for turn in self.record.turns)

    @cached_property
    def helper_names(self) -> dict[int, str]:
        """Each helper's name by its seat. Helpers that share a name are numbered."""
        seats = defaultdict(set)
        for turn in self.record.turns:
            if turn.helper:
                seats[turn.helper].add(turn.seat)
        return {
            seat: f"{name} #{number}" if len(theirs) > 1 else name
            for name, theirs in seats.items()
            for number, seat in enumerate(sorted(theirs), 1)
        }

    def speaker(self, turn: Turn) -> str:
        """Names who took a turn, as in "agent 2" or "critic #1"."""
        if turn.seat < 0:
            return f"a turn from task {turn.borrowed_from}" if turn.borrowed_from else "a planted turn"
        return self.helper_names.get(turn.seat, f"agent {turn.seat + 1}")

    def is_named_by_round(self, turn: Turn) -> bool:
        """Says whether a turn's round is part of its name.

        A helper's round only follows from what it read, so "generation 3" may well be in round 2. It is therefore
        given only where it tells the helper's turns apart.
        """
        return turn.seat >= 0 and (turn.helper is None or self.turns_by_seat[turn.seat] > 1)

    def name(self, turn: Turn) -> str:
        """Names a turn, as in "agent 2 in round 1" or "critic #1"."""
        return self.speaker(turn) + (f" in round {turn.round}" if self.is_named_by_round(turn) else "")

    def author(self, turn: Turn) -> Turn:
        """Returns the turn that gave the answer which this one holds. It is an earlier one if this one gave none."""
        while turn.answer and not turn.read_by and (before := self.record.before(turn)):
            turn = before
        return turn

    def authors(self, turns: Iterable[Turn]) -> str:
        """Names the turns that gave the answers which these turns hold."""
        return briefly(map(self.name, sorted(map(self.author, turns), key=lambda turn: turn.id)))

    def about(self, turn: Turn) -> str:
        """Describes the agent: its model, role and view, whether it is a helper, and what is hidden from it."""
        parts = [self.case.describe(turn), "a helper" if turn.helper else "", self.sight(turn)]
        return ", ".join(filter(None, parts))

    def sight(self, turn: Turn) -> str:
        """Says what is hidden from the agent, if anything."""
        puzzle = turn.other_puzzle and self.other_puzzles.get(turn.other_puzzle, OTHER_PUZZLE)
        return ", ".join(filter(None, [puzzle, SIGHTS[turn.sees]]))

    @cached_property
    def other_puzzles(self) -> dict[str, str]:
        """Describes the puzzles that a helper is often given, by their hashes."""
        puzzle = self.case.puzzle
        held_out = {puzzle.holding_out(index).hash: index + 1 for index in range(len(puzzle.train))}
        return {hash: f"is tested on training pair {number}" for hash, number in held_out.items()}

    def reads(self, turn: Turn) -> list[str]:
        """Names each turn that this one was shown, with the label under which it stood."""
        names = [self.name(self.record.by_id[id]) for id in turn.reads]
        return [f'{name} as "{label}"' for name, label in zip(names, turn.labels, strict=False)] or names

    def shown(self, turn: Turn) -> str:
        """Says what a turn was shown of the turns that it read, where the protocol's choice made a difference."""
        if turn.show == "usual":
            return ""
        read = [self.record.by_id[id] for id in turn.reads]
        answers = [each for each in read if not each.is_prose]
        if turn.show == "results":
            has_results = any(each.answer and each.answer.program for each in answers)
            return "It was also shown how their programs did on the training pairs." if has_results else ""
        if not answers:
            return ""
        speeches = " It read the turns in prose in full." if len(answers) < len(read) else ""
        return f"It was shown their answers without the reasoning.{speeches}"

    def instruction_title(self, turn: Turn) -> str:
        return "It was asked" if turn.is_prose else "It was told"

    def answer_title(self, turn: Turn) -> str:
        """Says whether the answer that a turn holds is its own."""
        author = self.author(turn)
        return "answer" if author is turn else f"answer kept from round {author.round}"

    def passes(self, turn: Turn) -> str:
        """Says how a turn's program did on the training pairs, or returns "" if it has no program."""
        answer = turn.answer
        return (
            f"passes {answer.passed} of {count(len(answer.trials), 'training pair')}"
            if answer and answer.trials
            else ""
        )

    def grid(self, turn: Turn, test: int) -> Grid | None:
        """Returns the grid to show for a turn. A helper with a puzzle of its own has no answer to the task's tests."""
        return turn.grid(test if turn.is_scored else 0)

    def error(self, turn: Turn, test: int) -> str | None:
        """Returns the error that a turn's program gave in place of that grid."""
        return turn.answer.errors[test if turn.is_scored else 0] if turn.answer and turn.answer.errors else None

    def crash(self, turn: Turn, test: int) -> Crash | None:
        """Returns the error of a turn's program on a test input, or else its first one on a training pair."""
        answer = turn.answer
        if answer is None:
            return None
        if error := self.error(turn, test):
            return Crash(self.test_name(test) if turn.is_scored else "its test input", error)
        crashes = (
            Crash(f"training pair {at}", trial.error) for at, trial in enumerate(answer.trials, 1) if trial.error
        )
        return next(crashes, None)

    def test_name(self, test: int) -> str:
        return f"test {self.case.tests[test] + 1}"

    def is_returned(self, turn: TurnId) -> bool:
        return turn in (self.record.returned or ())

    def borrowing(self) -> str:
        """Says from which other tasks the turns came that were read, or returns "" if none did."""
        sources = sorted({turn.borrowed_from for turn in self.record.planted if turn.borrowed_from})
        if not sources:
            return ""
        return f"In place of each other, its agents read turns from these tasks: {', '.join(sources)}."

    def ending(self) -> list[str]:
        """Returns a sentence on why the protocol ended and one on what it returned, where those are known."""
        if not self.record.complete:
            return ["It is incomplete, because a call is still to be answered."]
        return list(filter(None, [self.why_it_ended(), self.what_it_returned()]))

    def why_it_ended(self) -> str:
        record = self.record
        if record.ended == AGREED and record.agreement:
            return f"It ended because {self.agreement_reached(record.agreement)}."
        if record.ended:
            return f"It ended because {record.ended.rstrip('.')}."
        if record.agreement:
            return "It took all its turns, and did not stop early."
        if record.last_round < record.planned_rounds:
            return f"It ended after round {record.last_round} of {record.planned_rounds}."
        return ""

    def agreement_reached(self, rule: Agreement) -> str:
        """Says which part of a rule for stopping was met. All but one let a protocol stop while its agents differ."""
        counts_grids = rule.lead is not None or rule.share is not None
        if not counts_grids or programs_agree(self.record.turns, rule.programs, self.case.run.settings.agents):
            if rule.programs == 1:
                return "a program passed every training pair"
            return f"{rule.programs} programs passed every training pair and gave the same grids"
        if rule.lead is not None:
            return f"one grid led every other by at least {count(rule.lead, 'vote')}"
        if rule.share == 1 or len({str(turn.grid()) for turn in self.record.final_turns}) == 1:
            return AGREED
        return f"at least {rule.share:.0%} of the latest answers gave the same grid"

    def what_it_returned(self) -> str:
        returned = self.record.returned_turns
        if returned is None:
            return ""
        if not returned:
            return "The protocol returned no turn, so it has no answer."
        if self.record.in_order:
            names = (self.name(self.author(turn)) for turn in returned)
            return f"The protocol's attempts are the answers of {' and then '.join(names)}."
        first, *others = (turn.answer and turn.answer.grids for turn in returned)
        if any(grids != first for grids in others):
            return f"The protocol returned {len(returned)} turns for the verdict to rank."
        if not first or not any(first):
            return f"The protocol returned {briefly(map(self.name, returned))}, which gave no grid."
        return f"The protocol returned the answer of {self.authors(returned)}."

    def decision(self, test: int) -> Decision:
        if test not in self._decisions:
            self._decisions[test] = self.case.ranker(self.arm).decide(test)
        return self._decisions[test]

    def attempts(self, test: int) -> list[Grid]:
        return self.decision(test).ranked[:2]

    @cached_property
    def contenders(self) -> list[Turn]:
        return self.case.ranker(self.arm).contenders

    def backing(self, grid: Grid, test: int) -> str:
        """Says whose answers counted for a grid. A second attempt may be one that could not have been the first."""
        if backers := [turn for turn in self.contenders if turn.grid(test) == grid]:
            # Under some verdicts a better program beats more votes, which the names alone would leave a riddle.
            passes = self.passes(max(backers, key=lambda turn: turn.answer.passed if turn.answer else 0))
            program = f" {'The best' if backers[1:] else 'Its'} program {passes}." if passes else ""
            return f"From {self.authors(backers)}.{program}"
        givers = [turn for turn in self.record.turns if turn.read_by and turn.is_scored and turn.grid(test) == grid]
        return f"Last given by {self.authors(givers[-1:])}, whose answer did not count for attempt 1."

    def candidates(self, test: int) -> list[Candidate]:
        """Returns the candidates that a judge chose from."""
        turns = contending(self.record, self.record.turns, self.case.run.pool)
        return candidates_of(turns, test, self.case.seed, self.case.puzzle)

    def hearings(self, test: int) -> list[Hearing]:
        """Returns the judge's rulings on a test input, each with the candidates as they were numbered for it."""
        rulings = [ruling for ruling in self.record.judgements if ruling.test == test]
        briefs = [Brief(candidate, "", "", "") for candidate in self.candidates(test)] if rulings else []
        return [
            Hearing(ruling, [brief.candidate for brief in in_order(briefs, number)] if briefs else [])
            for number, ruling in enumerate(rulings)
        ]

    def tie(self, test: int) -> str:
        """Returns a sentence on the tie for the first attempt at a test input, or "" if there was no tie."""
        tied = len(self.decision(test).leaders)
        return f"{tied} grids were tied for first place, so attempt 1 was drawn by lot." if tied > 1 else ""

    def judges_part(self, test: int) -> str:
        """Says what part the judge had in the first attempt, which it often did not choose.

        Returns "" if the arm has no judge.
        """
        if self.verdict not in JUDGED or not self.has_verdict:
            return ""
        rulings, attempts = [each.ruling for each in self.hearings(test)], self.attempts(test)
        if not attempts:
            return "The judge was not asked, because no turn gave a grid."
        if self.record.in_order:
            return "The judge was not asked, because the protocol chose the attempts."
        if not rulings:
            earlier = " Attempt 2 is an earlier answer, which the judge is not shown." if len(attempts) > 1 else ""
            return f"The judge was not asked, because the final answers do not differ.{earlier}"
        backing = sum(ruling.choice == attempts[0] for ruling in rulings)
        if not any(ruling.choice for ruling in rulings):
            return "The judge chose nothing, so the vote decided."
        if not backing:
            return "Attempt 1 is not the judge's first choice."
        return f"{backing} of {len(rulings)} rulings chose attempt 1." if rulings[1:] else "The judge chose attempt 1."


def troubles_of(case: Transcript) -> list[str]:
    """Returns a sentence if a call of the case failed, and one if its task was left out."""
    troubles = [f"A call failed: {case.case.fault}"] if case.case.fault and not case.complete else []
    if case.task.id in case.run.skipped:
        troubles.append("This task was left out of the run's results, because its calls kept failing.")
    return troubles


def briefly(names: Iterable[str]) -> str:
    """Lists names, or the first few of many, as in "agent 1, agent 2, agent 3, agent 4 and 6 more"."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) > MOST_NAMED:
        distinct[MOST_NAMED - 1 :] = [f"{len(distinct) - MOST_NAMED + 1} more"]
    return listed(distinct)
