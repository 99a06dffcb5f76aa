import numpy as np
import pytest

from visfa_gpu.summary.sentence import Words, busiest_window, sentence


def said(by_class, overall=None, units="bpm"):
    words = Words("HR", units, "ABC", "stays", lambda first, last: f"from {first} to {last}", in_focus=True)
    measured = [values[~np.isnan(values)] for values in overall or by_class]
    return sentence(
        by_class, busiest_window(by_class), measured, [len(values) + 5 for values in by_class], words
    )


def test_it_gives_the_window_the_direction_the_counts_and_the_overall_figure():
    focus = [np.full((size, 12), np.nan) for size in (1000, 20)]
    focus[0][:, 4:7], focus[1][:, 4:7] = 80, 101.26
    assert said(focus, [np.full((9, 12), 79.0), np.full((9, 12), 85.0)]) == (
        "Among events in focus from 4 to 6, HR was higher for B (median 101 bpm; 20 of 25 stays) than for "
        "A (median 80 bpm; 1,000 of 1,005 stays); over all events the medians were 85 bpm and 79 bpm."
    )


def test_medians_that_tie_at_zero_give_way_to_the_share_above_zero():
    text = said([(np.arange(400) % period == 0).reshape(400, 1).astype(float) for period in (4, 10)])
    assert "higher for A (25% of values above zero" in text and "shares above zero were 25% and 10%" in text


def test_counts_that_tie_at_zero_only_over_all_events_are_given_as_shares_there():
    focus = [np.full((40, 1), level) for level in (5.0, 2.0)]
    text = said(focus, [(np.arange(400) % period == 0) * 3.0 for period in (4, 10)])
    assert "A (median 5 bpm; " in text and "over all events the shares above zero were 25% and 10%" in text


def test_other_tied_medians_give_way_to_the_mean():
    text = said([np.tile([[15.0], [15.0], [low]], (50, 1)) for low in (3, 12)], units="")
    assert "higher for B (mean 14; " in text and "means were 14 and 11." in text


def test_three_classes_are_listed_in_order():
    rng = np.random.default_rng(0)
    text = said([rng.normal(level, 1, (50, 4)) for level in (5, 9, 7)])
    assert text.index("highest for B") < text.index("then C") < text.index("and A")


def test_chance_differences_are_seldom_called_differences():
    rng = np.random.default_rng(0)
    # An instance's values move together, as real ones do.
    draws = [[rng.normal(size=(n, 1)) + rng.normal(0, 0.2, (n, 20)) for n in (200, 30)] for _ in range(200)]
    assert sum("did not clearly differ" not in said(classes) for classes in draws) <= 10


def test_a_small_class_counts_as_much_as_a_large_one_in_the_window():
    large, small = np.full((1000, 20), np.nan), np.full((10, 20), np.nan)
    large[:, 2], small[:, 9] = 1, 1
    assert busiest_window([large, small]) == (2, 9)


@pytest.mark.parametrize("size", [3, 5])
def test_a_small_class_at_one_end_does_not_hide_the_others_difference(size):
    rng = np.random.default_rng(0)
    small = np.resize([500.0, 20.0], (size, 1)).repeat(4, axis=1)
    text = said([rng.normal(80, 1, (100, 4)).round(), small, rng.normal(120, 1, (100, 4)).round()])
    assert "higher for C (median 120 bpm; 100 of 105 stays) than for A (median 80 bpm" in text
    assert "no clear place for B (median 500 bpm" in text
    assert text.endswith("were 120 bpm, 80 bpm and 500 bpm.")


def test_one_class_at_zero_does_not_hide_the_order_of_the_others():
    text = said([np.full((30, 4), level) for level in (20.0, 200.0, 0.0)])
    assert "highest for B (median 200 bpm" in text and "then A (median 20 bpm" in text


def test_a_flag_is_not_said_to_be_alike_in_classes_that_record_it_unequally():
    text = said([np.ones((size, 4)) for size in (95, 6)])
    assert "had one value only, recorded for A (mean 1 bpm; 95 of 100 stays) and B" in text
