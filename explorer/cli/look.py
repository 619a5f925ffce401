"""The commands that look at a model: `info`, `shapes` and `export`."""

import argparse
import json

from explorer.api.graph import load
from explorer.api.opening import explore
from explorer.cli.common import Commands, add_command, comma_list, given_options, named_shape
from explorer.dialects.files import read_dumps
from explorer.ir.text import aligned
from explorer.shapes.report import report_json

_ASSUME = "a language model: assume one batch and one length"


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "info", info)
    parser.add_argument("model")
    parser.add_argument("--quantization", action="store_true", help="list the quantised tensors instead")
    parser.add_argument("--json", action="store_true")

    parser = add_command(commands, "shapes", shapes)
    parser.add_argument("model")
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        type=named_shape,
        metavar="x=1,3,h,w",
        help="set an input's shape",
    )
    parser.add_argument("--all", action="store_true", help="list every value")
    parser.add_argument("--assume", action="store_true", help=f"{_ASSUME}, and list the interface so")
    parser.add_argument("--why", metavar="VALUE", help="explain this value's shape")
    parser.add_argument("--json", action="store_true")

    parser = add_command(commands, "export", export)
    parser.add_argument("model")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help=".html, .svg, .png or .dot")
    parser.add_argument(
        "--passes",
        type=comma_list,
        metavar="A,B",
        help="run these first (default: a page has the pipeline, a picture none)",
    )
    parser.add_argument(
        "--weights", action="store_true", default=None, help="a page: include large constants"
    )
    parser.add_argument(
        "--diff", action="store_const", const=0, help="a picture: mark what the passes changed"
    )
    parser.add_argument("--assume", action="store_true", help=_ASSUME)
    parser.add_argument("--group", metavar="SCOPE", help="a picture: only this group")
    parser.add_argument("--depth", type=int, help="a picture: how many levels of groups to open")
    parser.add_argument("--fold-qdq", action="store_true", default=None, help="a picture: Q/DQ as edges")
    parser.add_argument("--theme", choices=("light", "dark"), help="a picture's colours")
    parser.add_argument(
        "--left-to-right", action="store_true", default=None, help="turn the graph on its side"
    )


def info(options: argparse.Namespace) -> None:
    """Summarise a model: its interface, ops and parameters. Of dumps, list the steps."""
    from msgspec.structs import asdict

    if not (options.quantization or options.json) and read_dumps(options.model):
        print(explore(options.model))
        return
    if options.quantization:
        print(load(options.model).quantization_report())
        return
    summary = load(options.model).summary()
    ports = {
        side: [{"name": each.name, "type": each.type} for each in getattr(summary, side)]
        for side in ("inputs", "outputs")
    }
    print(json.dumps(asdict(summary) | ports, indent=2) if options.json else summary)


def shapes(options: argparse.Namespace) -> None:
    """Infer shapes, and show conflicts and where unknown dims come from."""
    graph = load(options.model).infer_shapes(dict(options.input) or None)
    if options.why:
        print(graph.why(options.why))
        return
    symbols = graph.symbols.assume(options.assume)
    interface = {each.name: symbols.short(each) for each in (*graph.inputs, *graph.outputs)}
    if options.json:
        assumed = {"assumed": symbols.assumed, "symbols": dict(symbols), "short": interface}
        print(json.dumps(report_json(graph.ir) | (assumed if options.assume else {}), indent=2))
        return
    print(graph.shape_report(options.all))
    if options.assume:
        print("", symbols, "", *aligned(list(interface.items())), sep="\n")


def export(options: argparse.Namespace) -> None:
    """Write an interactive page that needs no kernel, or a picture."""
    is_page = options.output.lower().endswith((".html", ".htm"))
    passes = options.passes if options.passes is not None or is_page or options.diff is not None else []
    chosen = given_options(options, "weights", "diff", "group", "depth", "theme", "fold_qdq", "left_to_right")
    session = explore(options.model, passes).run()
    if options.assume:
        if session.graph.ir.inference is None:
            session.apply("infer_shapes")
        session.graph.symbols.assume()
    session.export(options.output, **chosen)
