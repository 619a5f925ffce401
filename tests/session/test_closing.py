import gc
import os
import weakref
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell

import explorer
from explorer import examples


def is_open(path):
    return any(each.resolve() == path for each in Path("/proc/self/fd").iterdir())


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="open files are listed only on Linux")
def test_closing_frees_widgets_and_files_at_once(tmp_path):
    examples.tiny_decoder().save(tmp_path / "model.xml")
    gc.disable()
    try:
        with explorer.explore(tmp_path / "model.xml") as session:
            widgets = session.widget, session.new_widget()
            session._repr_mimebundle_()
            session.run().runner.infer()
            assert is_open(tmp_path / "model.bin")
        assert not is_open(tmp_path / "model.bin")
    finally:
        gc.enable()
    assert [each.comm for each in widgets] == [None, None]


def test_a_closed_session_says_so_and_its_graphs_still_work(tmp_path):
    examples.conv_net().save(tmp_path / "model.onnx")
    session = explorer.explore(tmp_path / "model.onnx").run()
    graph = session.graph
    session.close()
    session.close()
    assert (repr(session), session._repr_mimebundle_()) == ("<closed session>", None)
    for use in session.step, session.to_python, session.verify, lambda: session.graph, lambda: session.widget:
        with pytest.raises(explorer.ExplorerError, match="closed"):
            use()
    assert explorer.Runner(graph).infer()["scores"].ndim == 2


@pytest.fixture
def run():
    shell = InteractiveShell.instance()
    shell.user_ns.update(explorer=explorer, model=examples.accumulator(), weakref=weakref, seen=[])

    def run_cell(source, cell):
        shell.run_cell(source, store_history=True, cell_id=cell).raise_error()
        return [reference() is not None for reference in shell.user_ns["seen"]]

    run_cell("explorer.explore(model)", "first")
    yield run_cell
    InteractiveShell.clear_instance()


OPEN = "s = explorer.explore(model); seen.append(weakref.ref(s.ir)); "


@pytest.mark.parametrize("shown", ["s", "s.run()", "s.widget", "display(s)", "s.new_widget()"])
def test_running_a_cell_again_frees_the_session_that_it_showed(run, shown):
    assert [run(OPEN + shown, "a") for _ in range(3)][-1] == [False, False, True]


def test_a_session_lives_while_any_output_or_name_holds_it(run):
    run(OPEN + "s", "a")
    run("s", "b")
    assert run(OPEN + "s", "a") == [True, True]
    assert run("kept = s.widget; del s", "b") == [False, True]
    assert run("1", "a") == [False, True]
    assert run("kept.step = 0; assert kept.comm; kept", "c") == [False, True]
    assert run("del kept", "d") == [False, True]
    assert run("2", "c") == [False, False]
