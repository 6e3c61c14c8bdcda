"""Makes one tiny call with an experiment's features, to learn which of them work before a long run starts."""

from typing import Any, NamedTuple

from arc import InputError, Pair, Puzzle, Task
from debate.agents.tools import declaration
from debate.answers.extraction import read_answer
from debate.answers.interpreter import fenced_cells
from debate.answers.parsed import said
from debate.models.chat import Fault, Misconfigured, Reply, Usage
from debate.models.configured import ConfiguredModel
from debate.models.markers import with_usual_markers
from debate.prompts.conversations import Conversations
from debate.prompts.prompts import Cue, Prompts
from debate.running.session import session
from debate.settings.experiment import Experiment
from debate.settings.options import Options

TINY = Task("check", Puzzle([Pair([[1, 2]], [[2, 1]])], [[[3, 4]]]), [[[4, 3]]])
MOST_TOKENS = 2000


class FeatureCheck(NamedTuple):
    model: ConfiguredModel
    reply: Reply
    features: dict[str, bool]
    """For each feature, whether the reply shows that it works."""


async def try_model(given: Any, experiment: Experiment, options: Options) -> FeatureCheck:
    """Asks a model to solve a tiny puzzle, and reports which features worked.

    The call bypasses the store, because a stored reply would not show whether the API key works now.
    """
    if experiment.is_recorded(given):
        raise InputError(f"{given} is replayed from files, so there is no call to check; try a run with --dry-run")
    cap = experiment.max_tokens or MOST_TOKENS
    alone: dict[str, Any] = {"model": (given,), "data": (TINY,), "tasks": None, "n_data": None, "max_tokens": cap}
    alone |= {"control": (), "controls": False, "sequential": False}
    async with session([experiment.model_copy(update=alone)], options, dry=True) as ready:
        [setup] = ready.setups
        model = setup.models[setup.settings.model[0]]
        prompts = setup.prompts.for_model(model.name)
        messages = next(Conversations(prompts, TINY.puzzle, ready.store).ever_shorter([], Cue([], None))).messages
        fields = prompts.constraints()
        if prompts.settings.tools != "none":
            fields = declaration(prompts, may_call=True)
            messages = [messages[0].model_copy(update={"text": f"{messages[0].text}\n\n{prompts.tool('check')}"})]
        try:
            reply = await model.model.reply(model.request(messages, logprobs=prompts.settings.save_prob, **fields), 0)
        except Fault as fault:
            raise (InputError if isinstance(fault, Misconfigured) else OSError)(str(fault)) from None
    reply = with_usual_markers(reply, model.settings.thinking_markers)
    return FeatureCheck(model, reply, features_shown(model, prompts, reply))


def features_shown(model: ConfiguredModel, prompts: Prompts, reply: Reply) -> dict[str, bool]:
    settings, usage, shown = prompts.settings, reply.usage or Usage(), {}
    if settings.tools != "none":
        shown["--tools"] = bool(reply.calls or fenced_cells(said(reply), settings.direct))
    else:
        answer = read_answer(reply, direct=settings.direct, form=prompts.form, words=settings.grid_format == "words")
        shown[f"--answer-format {settings.answer_format}"] = answer is not None
    shown["--max-tokens"] = usage.completion <= (model.settings.max_tokens or usage.completion)
    if settings.vision:
        shown["--vision (the picture is taken)"] = reply.ending != "refused"
    if settings.save_prob:
        shown["--save-prob"] = bool(reply.logprobs)
    if model.settings.reasoning_effort not in (None, "none"):
        shown["--reasoning-effort"] = bool(usage.reasoning or reply.thinking or said(reply) != reply.text.strip())
    if model.settings.service_tier:
        shown["--service-tier"] = usage.tier == model.tier
    return shown
