from fourfold.wording import grounds as leaderboard_notes
from fourfold.wording import grounds as slice_notes


def test_notes_of_one_name_in_two_modules_keep_their_own_words():
    assert "picking among the 4" in str(leaderboard_notes.selection_allowance(4))
    assert "95% interval in each slice" in str(slice_notes.allowance(0.95))
