import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize("name", ["langgraph_node", "pydantic_ai_agent", "openai_agents_agent"])
def test_the_example_prints_the_standbys_answer(name, capsys):
    runpy.run_path(str(EXAMPLES / f"{name}.py"))["bay"].close()
    assert capsys.readouterr().out == "Hold the button for ten seconds [1].\n"
