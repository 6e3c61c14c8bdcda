import pytest
from helpers import echo, given, right

import debate
from debate import labels


def right_on_some(asked):
    return right(asked) if given(asked)[0][0] % 2 else echo(asked)


@pytest.mark.parametrize("metric", ["exact", "soft"])
def test_the_headline_is_the_score_that_is_compared_with_voting(lab, metric):
    lab.write_tasks(4)
    result = lab.run(right_on_some, controls=True, soft_eval=metric == "soft", metric=metric)
    voting = result.comparisons[0]
    assert 0 < result.headline.score == voting.first.score < 1
    assert result.headline_of("voting").score == voting.second.score
    assert result.headline.interval == result.final.intervals["verdict"][metric]


def test_an_unfinished_run_has_no_headline(lab):
    result = lab.run(right)
    assert result.headline.score == debate.load(lab.out)[result.run].headline.score == 1
    assert result.model_copy(update={"complete_arms": []}).headline is None
    assert result.headline_of("voting") is None


def test_scores_are_shown_as_percentages():
    assert labels.percent_with_interval((0.10833, (0.052, 0.2124))) == "10.8% (5.2 to 21.2)"
    assert [labels.percent(score) for score in (None, -0.0001, 1)] == ["–", "-0.01%", "100.0%"]
    assert [labels.metric_title(name) for name in ("verdict.exact", "soft")] == ["solved", "soft score"]
    assert labels.arm_title("voting", {}) == "voting, same cost"


def test_points_never_lose_their_sign():
    shares = (-0.0004, 0.0004, -0.00004, -1e-8, 0.0, -1e-17, 0.108)
    shown = ["-0.04", "+0.04", "-0.004", "-0.000", "+0.0", "+0.0", "+10.8"]
    assert [labels.points(share, "+") for share in shares] == shown
