from humor_core.render import latex, tables


def test_names_stay_text_in_latex_and_markdown():
    cells = [["System"], [r"50% & \input{x}_|<b>"]]
    assert r"50\% \& \textbackslash{}input\{x\}\_\textbar{}" in latex.of_cells(cells)
    assert r"$\alpha$ = 1" in latex.of_cells([["α = 1"]])
    assert r"\_\|\<b\>" in tables.as_markdown(cells)
