"""Works out what a search's money will buy, for its dry run and for the warnings before it pays."""

from collections.abc import Sequence

from debate.analysis.racing import step_after
from debate.analysis.search_result import SearchPlan, detectable_by
from debate.running.costing import Outlay, amount_of, billed_together
from debate.running.race import Contender, cost_of_testing, set_aside, unit_of
from debate.settings.options import Options


def plan_of(contenders: Sequence[Contender], outlays: Sequence[Outlay], tests: int, options: Options) -> SearchPlan:
    setups, entry, cap = [each.setup for each in contenders], contenders[0].entry, options.cap
    unit = unit_of(entry, setups)
    cap_unit = unit if cap is None else options.cap_unit
    spends = [outlay.per_task(unit) / setup.settings.repeats for setup, outlay in zip(setups, outlays, strict=True)]

    def testing(contender: Contender, outlay: Outlay, spend: float) -> float:
        share = min(1.0, entry.at_cost[0] / spend) if entry.at_cost and spend else 1.0  # A dearer one cannot win.
        per_task = share * amount_of(outlay.billed, cap_unit) / outlay.tasks
        return cost_of_testing(per_task, len({call.model for call in outlay.billed}), contender.further_controls)

    dearest, together = max(map(testing, contenders, outlays, spends)), billed_together(outlays, cap_unit)
    reserve, tested, for_all = dearest * tests, tests, entry.race_tasks
    if cap is not None and together:
        reserve = set_aside(cap, dearest, tests)
        tested, for_all = min(tests, int(reserve / dearest + 1e-9)), min(for_all, int((cap - reserve) / together))
    is_batched = any(model.batched for setup in setups for model in setup.models.values())
    return SearchPlan(
        search=entry.search,
        candidates=[setup.settings.as_dict() for setup in setups],
        spend_per_task=spends,
        unit=unit,
        race_tasks=entry.race_tasks,
        first_step=min(entry.race_tasks, step_after(0, is_batched)),
        tasks_for_all=for_all,
        test_tasks=tested,
        test_tasks_available=tests,
        detectable=detectable_by(tested, setups[0].run.metric),
        cap=cap,
        cap_unit=cap_unit,
        full_sweep=together * entry.race_tasks,
        set_aside=reserve,
    )
