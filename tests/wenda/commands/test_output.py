from wenda.commands.output import MAX_WRAPPED_ROWS, print_table


def test_a_long_table_is_aligned_without_wrapping_or_truncating_cells(capsys):
    rows = [("退費\n[b]\x1b", 0.5), ("x" * 200, None), *[("a", 1)] * MAX_WRAPPED_ROWS]
    print_table(("name", "n"), rows, "Title")
    lines = capsys.readouterr().out.splitlines()
    assert lines[:5] == ["Title", f"{'name':63}n", f"{'退費':61}0.5", "[b]", "x" * 200]
    assert lines[5:] == [f"{'a':63}1"] * MAX_WRAPPED_ROWS
