import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb"))


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_without_outputs_and_runs(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code)
    code[0].source, shortened = re.subn(r"EPOCHS = \d+", "EPOCHS = 2", code[0].source)
    code[0].source = code[0].source.replace("necks=16", "necks=8")
    assert shortened
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert any(output.output_type in ("execute_result", "display_data") for output in code[-1].outputs)
    assert list(tmp_path.glob("outputs/*/report.html"))
