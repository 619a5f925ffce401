import json

from explorer.cli import main
from tests.helpers.language_models import onnx_decoder


def test_the_commands_take_the_assumption(tmp_path, capsys):
    onnx_decoder().save(model := str(tmp_path / "decoder.onnx"))
    assert main(["shapes", model, "--assume", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["short"]["new_k1"] == "B×3×(P+S)×4" and found["assumed"]["a_0"] == "b_0"
    assert main(["shapes", model, "--assume"]) == 0
    assert "Assumed, not proven:" in capsys.readouterr().out
    assert main(["export", model, "--assume", "-o", str(tmp_path / "out.svg")]) == 0
    picture = (tmp_path / "out.svg").read_text(encoding="utf-8")
    assert ">B×3×(P+S)×4<" in picture and "Assumed" in picture
