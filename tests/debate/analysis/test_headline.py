import pytest
from helpers import echo, given, right

import debate
from debate import labels


def right_on_some(asked):
    return right(asked) if given(asked)[0][0] % 2 else echo(asked)


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("", "verdict.exact"),
        ("--soft-eval", "verdict.soft"),
        ("--metric pass@2", "verdict.pass@2"),
        ("--preset study --metric overlap", "verdict.overlap"),
        ("--metric agents.progress", "agents.progress"),
    ],
)
def test_the_headline_is_the_score_that_is_tested(lab, flags, name):
    lab.write_tasks(4)
    lab.server.script = right_on_some
    result = lab.debate(f"--direct --controls --json {flags}").json
    (who, metric), tested = name.split("."), result["comparisons"][0]
    assert (result["metric"], tested["metric"]) == (metric, name)
    assert result["headline"] == {
        "score": tested["first"]["score"],
        "interval": result["final"]["intervals"][who][metric],
    }
    assert result["score"] == result["scores"]["agents"][metric]


@pytest.mark.parametrize("copies", [1, 2])
def test_a_protocol_that_returns_one_grid_gets_the_best_other_answer_as_its_second_attempt(lab, copies):
    async def first_word(panel):
        first = await panel.turn(panel.agents[0])
        for name in "abc":
            await panel.turn(panel.helper(name), [first], name)
        return [first] * copies

    result = lab.in_order(echo, right, "[[1]]", right, protocol=first_word, agents=1, metric="pass@2")
    assert (result.headline.score, result.scores["verdict"]["exact"], result.score) == (1, 0, 0)
    assert "In two tries, first_word solved 100.0%" in lab.command("show", result.run).words
    lab.command("export --format kaggle --to sent.json", result.run)
    assert lab.arc("score sent.json --json --data", lab.data).json["pass@2"] == 1


def test_an_unfinished_run_has_no_headline(lab):
    result = lab.run(right)
    assert result.headline.score == debate.load(lab.out)[result.run].headline.score == 1
    assert result.model_copy(update={"complete_arms": []}).headline is None
    assert result.headline_of("voting") is None


def test_scores_are_shown_as_percentages():
    assert labels.percent_with_interval((0.10833, (0.052, 0.2124))) == "10.8% (5.2 to 21.2)"
    assert [labels.percent(score) for score in (None, -0.0001, 1)] == ["–", "-0.01%", "100.0%"]
    assert [labels.metric_title(name) for name in ("verdict.exact", "soft")] == ["solved", "soft score"]
    assert labels.arm_title("voting", {}) == "voting"


def test_points_never_lose_their_sign():
    shares = (-0.0004, 0.0004, -0.00004, -1e-8, 0.0, -1e-17, 0.108)
    shown = ["-0.04", "+0.04", "-0.004", "-0.000", "+0.0", "+0.0", "+10.8"]
    assert [labels.points(share, "+") for share in shares] == shown
