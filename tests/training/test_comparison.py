import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from grounding.training.comparison import Comparison, Outcomes


def outcomes(is_present, score, fit=np.nan):
    fit = np.where(is_present, fit, np.nan)
    return Outcomes(is_present, score, score >= 0.5, np.nan_to_num(fit), fit, fit)


def test_the_auroc_is_scipys():
    rng = np.random.default_rng(0)
    yes, score = rng.random(60) < 0.3, rng.random(60).round(1)
    answers = outcomes(yes, score)
    *_, row = Comparison(answers, answers, np.arange(60)).rows()
    wins = mannwhitneyu(score[yes], score[~yes]).statistic
    assert row.after.value == pytest.approx(wins / yes.sum() / (~yes).sum())
    assert row.after.low < row.after.value < row.after.high


def test_noise_on_a_dozen_labels_seldom_passes_for_a_gain():
    rng, yes, passed = np.random.default_rng(0), np.ones(12, bool), []
    for _ in range(200):
        before, *tries = (outcomes(yes, np.ones(12), rng.random(12)) for _ in range(4))
        passed.append(any(Comparison(before, t, np.arange(12)).gains_on_tubes(3) for t in tries))
    assert np.mean(passed) < 0.15


def test_many_labels_of_one_stretch_are_one_piece_of_evidence():
    before, after = (outcomes(np.ones(12, bool), np.ones(12), fit) for fit in (0.4, 0.6))
    assert Comparison(before, after, np.arange(12)).gains_on_tubes()
    assert not Comparison(before, after, np.arange(12) // 6).gains_on_tubes()


def test_saying_no_to_everything_is_no_gain_however_many_labels_are_absent():
    yes = np.arange(100) < 6
    both = Comparison(outcomes(yes, np.ones(100)), outcomes(yes, np.zeros(100)), np.arange(100))
    assert not both.gains_on_answers()


def test_better_tubes_with_more_false_alarms_are_a_loss():
    yes = np.arange(12) < 8
    before, after = outcomes(yes, 1.0 * yes, 0.4), outcomes(yes, 1.0 * (np.arange(12) < 9), 0.9)
    both = Comparison(before, after, np.arange(12))
    assert (both.gains_on_tubes(), both.has_loss()) == (True, True)


def test_surer_scores_are_a_gain_only_if_they_tell_yes_from_no():
    rng, yes = np.random.default_rng(0), np.arange(28) < 10
    before, noise = outcomes(yes, np.full(28, 0.99)), rng.uniform(0.4, 0.6, 28)
    assert not Comparison(before, outcomes(yes, noise), np.arange(28)).gains_on_scores()
    assert Comparison(before, outcomes(yes, noise + 0.2 * yes), np.arange(28)).gains_on_scores()
