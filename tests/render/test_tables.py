from humor_core.render import tables


def test_names_stay_text_in_latex_and_markdown():
    cells = [["System"], [r"50% & \input{x}_|<b>"]]
    assert r"50\% \& \textbackslash{}input\{x\}\_\textbar{}" in tables.as_latex(cells)
    assert r"\_\|\<b\>" in tables.as_markdown(cells)
