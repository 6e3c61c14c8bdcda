"""Prepares an experiment: it checks the tasks, prompts, models and functions, and writes the spec. Nothing is sent."""

import copy
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from arc import InputError, Task
from arc.disguise import in_disguise, original_of
from arc.selection import in_drawn_order
from debate.agents.turn import TurnRunner
from debate.answers.execution import Programs
from debate.calls.call import Payer, Replies
from debate.models.configured import ConfiguredModel
from debate.models.roster import Roster
from debate.prompts.prompts import Prompts
from debate.prompts.shots import draw_shots
from debate.prompts.templating import Templates
from debate.prompts.trial import render_once
from debate.protocols.arm import Arm
from debate.protocols.control import Control, controls_of
from debate.protocols.method import Method
from debate.running.access import access_of, source_name
from debate.running.open_models import OpenModels
from debate.running.remembering import read_memory
from debate.settings import extensions
from debate.settings.experiment import JUDGED, Experiment, Settings
from debate.settings.models import split_variant
from debate.store.fingerprint import fingerprint
from debate.store.records import DEBATE, ArmRecord, Turn
from debate.store.run import Run, groups_of_tests
from debate.store.source_text import source_text
from debate.store.spec import Spec
from debate.store.store import Store
from sandbox import Limits

LEAST_TURN_LIMIT = 100


class CaseKey(NamedTuple):
    """Identifies one case of a run by its task, its test inputs and its seed."""

    task: Task
    tests: list[int]
    seed: int


class Setup:
    """An experiment that is ready to run, with its tasks, models, prompts and the record of its run."""

    def __init__(self, experiment: Experiment, tasks: list[Task], roster: Roster) -> None:
        self.experiment, self.roster = experiment, roster
        in_order = in_drawn_order(tasks) if experiment.sequential else tasks
        self.tasks = [in_disguise(task, experiment.disguise) for task in in_order]
        if experiment.sequential and not all(task.solutions for task in tasks):
            raise InputError("--sequential decides by scores, so every task needs its solutions")
        self.templates = Templates(experiment.prompts)
        self.method = Method.of(experiment)
        self.own_verdict = extensions.own_function(experiment.verdict)
        self.memory, self.memory_source = read_memory(experiment.memory, roster.options.out)
        self.models = OpenModels(experiment, tasks, roster, self.open_for_a_helper)
        self.settings = self.settle()
        self.has_several_tests = any(len(key.tests) > 1 for key in self.keys(tasks))
        self.most_pairs = max(len(task.puzzle.train) for task in tasks)
        self.core_models = dict(self.models)
        """The models that sit on the panel, give its verdict or read its answers. Only they enter the spec."""
        self.helper_styles: dict[str, dict[str, Any]] = {}
        if self.templates.own_hashes():
            render_once(Prompts(self.settings, self.templates), tasks[0].puzzle)
            self.templates.rendered.clear()
        self.prompts = Prompts(self.settings, self.templates, self.helper_styles)
        self.shots = draw_shots(self.settings, tasks)
        self.limits = Limits(self.settings.cpu_seconds, self.settings.memory_mb)
        self.outline: ArmRecord | None = None
        """The turns that the method takes on invented replies, if it ends on those. outline.py finds them."""
        self.first_prompt = ""
        self.asked = self.run = self.new_run()
        """`asked` is the run that the command describes. lookup.py replaces `run` by the one that is to be played."""
        self.note_what_was_used()
        self.controls()  # any of them may refuse the run

    def settle(self) -> Settings:
        """Opens the models, and gives the settings as they take effect."""
        experiment = self.experiment
        seated = [self.models.open(given, seated=True).name for given in experiment.model]
        settled: dict[str, Any] = {"model": seated} | self.method.as_settings()
        if experiment.verdict in JUDGED:
            settled["judge_model"] = self.models.open(experiment.judge_model or experiment.model[0], seated=False).name
        elif experiment.judge_model:  # it joins the run's models only if a helper asks for it
            settled["judge_model"] = self.roster.configure(experiment.judge_model, experiment, seated=False).name
        if experiment.parser_model:
            settled["parser_model"] = self.models.open(experiment.parser_model, seated=False).name
        if self.memory_source:
            settled["memory"] = self.memory_source.run
        if self.own_verdict:
            settled["verdict"] = fingerprint(self.own_verdict)
        can_retry = any(self.models[name].local and self.models[name].style["direct"] for name in seated)
        settled["grammar_retry"] = experiment.grammar_retry and experiment.answer_format == "text" and can_retry
        settled["role"] = list(map(self.templates.role, experiment.role))
        return Settings.of(experiment, **settled, **self.models.as_settings(seated, self.templates))

    def new_run(self) -> Run:
        """Returns the record of a new run of this experiment, which has no id yet."""
        experiment, prices = self.experiment, self.models.given_prices()
        spec = Spec(
            settings=self.settings,
            tasks={task.id: task.hash for task in self.tasks},
            identities={name: model.identity for name, model in self.core_models.items()},
            default_parameters=self.method.at_default,
            memory_hash=self.memory.hash,
            own_templates=self.templates.own_hashes(),
            prices={name: price[:2] for name, price in prices.items() if self.settings.has_voting},
            stopping=(experiment.metric, experiment.margin) if experiment.sequential else None,
        )
        functions = {"protocol": self.method.function} | ({"verdict": self.own_verdict} if self.own_verdict else {})
        return Run(
            spec=spec,
            name=experiment.name,
            source=source_name(experiment),
            split=experiment.split,
            sizes=self.method.sizes,
            memory=self.memory_source,
            source_texts={kind: source_text(function) for kind, function in functions.items()},
            cases=len(list(self.keys(self.tasks))),
            metric=experiment.metric,
            margin=experiment.margin,
        )

    def take_up(self, run: Run) -> None:
        """Makes `run` this setup's run, and adopts its settings and its order of tasks."""
        by_id = {task.id: task for task in self.tasks}
        self.run, self.settings = run, run.settings
        self.prompts = Prompts(run.settings, self.templates, self.helper_styles)
        self.tasks = [by_id[id] for id in run.tasks]
        self.note_what_was_used()

    def under(self, settings: Settings) -> "Setup":
        """Returns a copy whose protocol and prompts have other settings. It shares the models and the run."""
        other = copy.copy(self)
        other.settings, other.prompts = settings, Prompts(settings, self.templates, self.helper_styles)
        return other

    def open_for_a_helper(self, name: str) -> ConfiguredModel:
        """Opens --judge-model, a named model or a model's variant when a helper first asks for it."""
        plain, changes = split_variant(name)
        model = self.models.open_variant(plain, changes) if changes else self.open_unseated(name)
        self.note_what_was_used()
        return model

    def open_unseated(self, name: str) -> ConfiguredModel:
        """Opens a model for helpers. It gives the run's kind of answer, and has tools only if the run runs code."""
        is_judge = name == self.asked.settings.judge_model
        if not is_judge and name not in self.experiment.models:
            known = ", ".join(dict.fromkeys([*self.models, *self.experiment.models, "judge"]))
            raise ValueError(f"there is no model {name} for a helper; the models are {known}")
        model = self.models.open(self.experiment.judge_model if is_judge else name, seated=True)
        style = {setting: value for setting, value in model.style.items() if setting != "direct"}
        style["thinking_markers"] = model.settings.thinking_markers
        self.helper_styles[name] = style | ({} if self.settings.runs_code else {"tools": "none"})
        return model

    def note_what_was_used(self) -> None:
        """Brings the run up to date with the models and templates so far."""
        run, models = self.run, self.models
        helpers = {name: model.identity for name, model in models.items() if name not in self.core_models}
        used = {
            "helper_identities": run.helper_identities | helpers,
            "prices": models.given_prices(),
            "access": access_of(self.experiment, models),
            "trained_on": {name: model.trained_on for name, model in models.items() if model.trained_on.tasks},
        }
        self.run = run.model_copy(update=used)
        if self.has_new_templates:
            self.run = self.run.with_spec(rendered=sorted(self.templates.rendered.union(run.spec.rendered or ())))

    @property
    def has_new_templates(self) -> bool:
        """Whether a template has been rendered that the run's spec does not list yet."""
        return not all(map(self.run.spec.uses, self.templates.rendered))

    @property
    def has_own_functions(self) -> bool:
        return not self.method.is_shipped or self.own_verdict is not None

    @property
    def runs_code(self) -> bool:
        """Whether the agents, or the helpers in the outline, are paid for code."""
        foreseen = {turn.model for turn in self.foreseen_turns}
        return self.settings.runs_code or not all(self.settings.for_model(model).direct for model in foreseen)

    @property
    def foreseen_turns(self) -> list[Turn]:
        return self.outline.turns if self.outline else []

    def keys(self, tasks: Sequence[Task]) -> Iterator[CaseKey]:
        for repeat in range(self.settings.repeats):
            for task in tasks:
                for tests in groups_of_tests(task, self.settings.has_grid_seat):
                    yield CaseKey(task, tests, self.settings.seed + repeat)

    @property
    def arm(self) -> Arm:
        """The arm of the method itself. A protocol may never end, so it has a limit on turns."""
        foreseen = max(self.settings.agents * self.settings.rounds, len(self.foreseen_turns))
        if any(turn.other_puzzle for turn in self.foreseen_turns):  # it may take turns for each training pair
            foreseen *= self.most_pairs
        return Arm(
            DEBATE,
            self.method.function,
            self.method.arguments,
            turn_limit=self.roster.options.max_turns or max(LEAST_TURN_LIMIT, 2 * foreseen),
            planned_rounds=self.run.spec.as_if.get("rounds", self.settings.rounds),
        )

    def controls(self) -> list[Control]:
        return [kind(self.run, self.arm, self.templates) for kind in controls_of(self.settings)]

    def runner(
        self, key: CaseKey, store: Store, replies: Replies, payer: Payer, programs: Programs | None
    ) -> TurnRunner:
        puzzle, shots = key.task.puzzle.only(key.tests), self.shots[key.task.id]
        return TurnRunner(
            self.prompts,
            puzzle,
            key.seed,
            shots,
            store,
            self.models,
            replies,
            payer,
            programs,
            recall=partial(self.memory.apart_from, key.task.puzzle, original_of(key.task).puzzle),
            has_several_tests=self.has_several_tests,
            tests=key.tests,
        )
