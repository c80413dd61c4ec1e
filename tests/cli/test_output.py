import sys

from humor_core.cli import output


def test_one_long_cell_is_whole_and_does_not_widen_every_row(capsys):
    output.print_table(["text", "n"], [["x" * 5000, 0], *([f"row {n}", n] for n in range(1000))])
    lines = capsys.readouterr().out.splitlines()
    assert lines[2] == "x" * 5000 + "  0"
    assert max(map(len, lines[3:])) < 250


def test_a_table_wraps_to_fit_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "16")
    output.print_table(["text", "n"], [["a duck in a green wig", 12], ["鴨\n\x1b[2J", None]])
    assert capsys.readouterr().out.splitlines() == [
        "text          n",
        "─" * 16,
        "a duck in a   12",
        "green wig",
        "鴨",
        "\\x1b[2J",
    ]
