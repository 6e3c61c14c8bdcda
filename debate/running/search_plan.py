"""Works out what a search's money will buy, for its dry run and for the warnings before it pays."""

from collections.abc import Sequence

from debate.analysis.racing import step_after
from debate.analysis.search_result import SearchPlan, detectable_by
from debate.running.contender import Contender, set_aside
from debate.running.costing import Outlay, billed_together
from debate.running.line_up import LineUp
from debate.settings.options import Options


def plan_of(line_up: LineUp, outlays: Sequence[Outlay], options: Options) -> SearchPlan:
    contenders, tests = line_up.contenders, len(line_up.test_tasks)
    setups, entry, cap = [each.setup for each in contenders], contenders[0].entry, options.cap
    unit = entry.unit
    cap_unit = unit if cap is None else options.cap_unit
    spends = [outlay.per_task(unit) / setup.settings.repeats for setup, outlay in zip(setups, outlays, strict=True)]

    def testing(contender: Contender, outlay: Outlay, spend: float) -> float:
        share = min(1.0, entry.at_cost / spend) if entry.at_cost and spend else 1.0  # A dearer one cannot win.
        return share * contender.cost_of_testing(outlay, cap_unit)

    dearest, together = max(map(testing, contenders, outlays, spends)), billed_together(outlays, cap_unit)
    reserve, tested, for_all = dearest * tests, tests, entry.race_tasks
    if cap is not None and together:
        reserve = set_aside(cap, dearest, tests)
        tested, for_all = min(tests, int(reserve / dearest + 1e-9)), min(for_all, int((cap - reserve) / together))
    return SearchPlan(
        search=entry.search,
        candidates=[setup.settings.as_dict() for setup in setups],
        spend_per_task=spends,
        unit=unit,
        race_tasks=entry.race_tasks,
        first_step=min(entry.race_tasks, step_after(0, line_up.is_batched)),
        tasks_for_all=for_all,
        test_tasks=tested,
        test_tasks_available=tests,
        detectable=detectable_by(tested, setups[0].run.metric),
        cap=cap,
        cap_unit=cap_unit,
        full_sweep=together * entry.race_tasks,
        set_aside=reserve,
    )
