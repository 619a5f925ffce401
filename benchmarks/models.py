"""Fill a folder with the models that the other benchmarks take (about 550 MB).

    pip install huggingface_hub
    python -m benchmarks.models FOLDER

What the folder already holds is kept. A benchmark skips any model that its folder lacks.
"""

import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.timing import command_line

# Name: the repository on Hugging Face, and the file in it.
DOWNLOADED = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm_q": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}
# Name: the file that the export makes, and the arguments of `optimum-cli export`.
EXPORTED = {
    "distilgpt2": ("distilgpt2_onnx/model.onnx", "onnx -m distilbert/distilgpt2"),
    "smollm2": (
        "smollm2_ov/openvino_model.xml",
        "openvino -m HuggingFaceTB/SmolLM2-135M-Instruct --weight-format fp16",
    ),
}
# Name: about how many nodes.
GENERATED = {"synth10k": 10_000, "synth50k": 50_000, "synth250k": 250_000}

REAL_ONNX = (*DOWNLOADED, "distilgpt2")


def path_of(folder: Path, name: str) -> Path:
    return folder.resolve() / (EXPORTED[name][0] if name in EXPORTED else f"{name}.onnx")


def present(folder: Path, names: Iterable[str]) -> Iterator[tuple[str, Path]]:
    """Those of the models that the folder holds, with their paths."""
    for name in names:
        if (path := path_of(folder, name)).exists():
            yield name, path
        else:
            print(f"skipped {name}: there is no {path}; see `python -m benchmarks.models`", file=sys.stderr)


def _fetch(name: str, path: Path) -> None:
    # Late, so that a peer's process, whose memory is measured, holds none of ours.
    from benchmarks.graphs import layers
    from explorer.support.saving import replacing

    with replacing(path) as (target,):
        if name in GENERATED:
            target.write(layers(GENERATED[name]).SerializeToString())
        else:
            from huggingface_hub import hf_hub_download

            with open(hf_hub_download(*DOWNLOADED[name]), "rb") as source:
                shutil.copyfileobj(source, target)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*DOWNLOADED, *GENERATED):
        if not (path := path_of(folder, name)).exists():
            _fetch(name, path)
        print(path, flush=True)
    commands = [
        f'optimum-cli export {arguments} --task text-generation-with-past "{path_of(folder, name).parent}"'
        for name, (_, arguments) in EXPORTED.items()
        if not path_of(folder, name).exists()
    ]
    if commands:
        print(
            "\nThe language models have to be exported. It takes PyTorch, so use another environment:",
            'pip install torch "optimum-intel[openvino]" optimum-onnx onnxruntime',
            *commands,
            sep="\n    ",
        )


if __name__ == "__main__":
    main()
